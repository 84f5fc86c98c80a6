package main

import (
	"errors"
	"regexp"
	"strings"

	"github.com/grafana/sobek"
	"github.com/grafana/sobek/ast"
	"github.com/grafana/sobek/file"
	"github.com/grafana/sobek/parser"
)

const commonJS = "(function (exports, require, module, __filename, __dirname) {"

// compileScript makes source the body of a function. The head shares its first
// line, so that lines keep their numbers.
func compileScript(name, head, source string) (*sobek.Program, error) {
	tree, err := parse(name, head+source+"\n})")
	if err != nil {
		return nil, err
	}
	return sobek.CompileAST(tree, false)
}

func compileModule(name, source string, resolve sobek.HostResolveImportedModuleFunc) (sobek.ModuleRecord, error) {
	if strings.Contains(source, ".json") {
		// The parser lacks import attributes, and the file's name says as much.
		attribute := regexp.MustCompile(`(?m)^(\s*import\b.*\.json['"]) *(?:with|assert) *\{ *type: *['"]json['"] *\}`)
		source = attribute.ReplaceAllString(source, "$1")
	}
	tree, err := parse(name, source, parser.IsModule)
	if err != nil {
		return nil, err
	}
	return sobek.ModuleFromAST(tree, resolve)
}

func parse(name, source string, options ...parser.Option) (*ast.Program, error) {
	options = append(options, parser.WithDisableSourceMaps)
	tree, err := parser.ParseFile(nil, name, source, 0, options...)
	if err == nil && hasAsyncGenerator(source) {
		lowerAsyncGenerators(tree)
	}
	return tree, err
}

// locate splits a syntax error into its message and its position, if it has one.
func locate(err error) (string, file.Position) {
	if list, ok := errors.AsType[parser.ErrorList](err); ok {
		return list[0].Message, list[0].File.Position(list[0].Offset)
	}
	if e, ok := errors.AsType[*sobek.CompilerSyntaxError](err); ok && e.File != nil {
		return e.Message, e.File.Position(e.Offset)
	}
	return strings.TrimPrefix(err.Error(), "SyntaxError: "), file.Position{}
}

// likelier picks the error of the reading that got further.
func likelier(asScript, asModule error) error {
	if asScript == nil {
		return asModule
	}
	_, script := locate(asScript)
	message, module := locate(asModule)
	if script.Line > module.Line && message != "Unexpected end of input" {
		return asScript
	}
	return asModule
}
