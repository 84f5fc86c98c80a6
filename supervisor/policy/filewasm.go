package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/policy/internal/yamldoc"
)

func (r *fileReader) wasm(to *Wasm) fileValue {
	return func(n *yaml.Node, what string) {
		r.fields(n, what, "{interpreters: {python: {module: python.wasm}}}",
			fileField{"interpreters", func(n *yaml.Node, what string) {
				r.pairs(n, what, "python: {module: python.wasm}", func(key, value *yaml.Node) { r.interpreter(to, key, value) })
			}},
			fileField{"tools", func(n *yaml.Node, what string) {
				r.pairs(n, what, "Resize: {module: resize.wasm}", func(key, value *yaml.Node) { to.Tools = append(to.Tools, r.tool(key, value)) })
			}},
		)
	}
}

func (r *fileReader) interpreter(to *Wasm, key, value *yaml.Node) {
	i := Interpreter{Language: language(key.Value)}
	if i.Language == "" {
		r.fault(key, "%.80q cannot name a language; write one word, such as python", key.Value)
	} else if to.interprets(i.Language) {
		r.fault(key, "%s has two interpreters; remove one", i.Language)
	}
	r.module(value, "an interpreter", &i.Module)
	to.Interpreters = append(to.Interpreters, i)
}

func (r *fileReader) tool(key, value *yaml.Node) WasmTool {
	t := WasmTool{Name: key.Value}
	if err := checkToolName(t.Name); err != nil {
		r.fault(key, "%v", err)
	}
	r.module(value, "a tool", &t.Module,
		fileField{"description", r.str(&t.Description)},
		fileField{"schema", func(n *yaml.Node, _ string) {
			var schema map[string]any
			err := errors.New("schema must be a JSON Schema, as in {type: object, required: [path]}")
			if n.Kind == yaml.MappingNode {
				err = n.Decode(&schema)
			}
			if err == nil {
				t.Schema, err = json.Marshal(schema)
			}
			if err == nil {
				_, err = t.schema()
			}
			if err != nil {
				r.fault(n, "%.500v", err)
			}
		}})
	return t
}

func (r *fileReader) module(n *yaml.Node, what string, to *Module, more ...fileField) {
	const example = "{module: prog.wasm, args: [--quiet]}"
	before := len(r.faults)
	r.fields(n, what, example, append(more,
		fileField{"module", r.text(func(text, _ string) (err error) {
			to.Path, err = r.hostPath(text)
			return err
		})},
		fileField{"args", r.list(&to.Args, func(arg string) (string, error) { return arg, nil })},
		fileField{"env", r.entries("{PYTHONHOME: /usr/local}", func(name, value string) error {
			if !isVariableName(name) {
				return fmt.Errorf("%.60q cannot name a variable; use letters, digits and _", name)
			}
			to.Env = append(to.Env, name+"="+value)
			return nil
		})},
		fileField{"folders", r.entries("{/usr/local/lib: ./lib}", func(inside, host string) (err error) {
			if inside = path.Clean(inside); !path.IsAbs(inside) || inside == "/" || strings.HasPrefix(inside+"/", workspaceDir+"/") {
				return fmt.Errorf("a module cannot have a folder at %.200q; write an absolute path outside %s, and then the host's", inside, workspaceDir)
			}
			if to.Folders == nil {
				to.Folders = map[string]string{}
			}
			to.Folders[inside], err = r.hostPath(host)
			return err
		})},
	)...)
	if len(r.faults) == before && to.Path == "" {
		r.fault(n, "%s needs a module, as in %s", what, example)
	}
}

// entries reads a mapping of single values.
func (r *fileReader) entries(example string, take func(key, value string) error) fileValue {
	return func(n *yaml.Node, what string) {
		r.pairs(n, what, example, func(key, value *yaml.Node) {
			r.text(func(text, _ string) error { return take(key.Value, text) })(value, "a value of "+what)
		})
	}
}

// checkLanguages matters because a misspelt one would switch its rule off.
func (r *fileReader) checkLanguages(p Policy) {
	for i, source := range p.Rules {
		if rule, fault := compileRule(source); fault == nil && rule.tool == "RunCode" && !rule.bare && linuxLanguage(rule.name) == "" && !p.Wasm.interprets(rule.name) {
			r.fault(yamldoc.Get(yamldoc.Get(r.doc.Root, "rules").Content[i], string(source.Action)),
				"%q is not a language of RunCode, nor under wasm.interpreters; write it like RunCode(python)", rule.name)
		}
	}
}

// checkTier refuses a tier that a rule's calls cannot run in.
func (r *fileReader) checkTier(n *yaml.Node, source Rule) {
	rule, fault := compileRule(source)
	switch inWasm := source.Tier == sandbox.Wasm; {
	case fault != nil || source.Tier == "" || rule.tool == "RunCode":
	case inWasm && !runsModules(rule.tool):
		r.fault(yamldoc.Get(n, "tier"), "%s needs Linux, and cannot run in the wasm tier; remove the tier, or write container or microvm", rule.tool)
	case !inWasm && runsModules(rule.tool):
		r.fault(yamldoc.Get(n, "tier"), "a module always runs in the wasm tier; remove the tier, or deny the call")
	}
}
