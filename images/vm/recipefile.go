package vm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	recipeVersion = 1
	maxRecipeSize = 1 << 20
)

var recipeKeys = []string{"version", "name", "suite", "mirror", "packages", "env", "kernel", "modules"}

// ReadRecipe reads a recipe's YAML file. Paths in it are relative to the file,
// and the name is by default the file's own, without its extension.
func ReadRecipe(path string) (Recipe, error) {
	f, err := os.Open(path)
	if err != nil {
		return Recipe{}, fmt.Errorf("read the recipe: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxRecipeSize+1))
	if err != nil {
		return Recipe{}, fmt.Errorf("read the recipe: %w", err)
	}
	if len(data) > maxRecipeSize {
		return Recipe{}, fmt.Errorf("%s is over 1 MiB, which no recipe is; name a YAML file", path)
	}
	r := recipeReader{path: path}
	r.Name = strings.ToLower(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	if err := r.read(strings.ReplaceAll(string(data), "\r\n", "\n")); err != nil {
		return Recipe{}, err
	}
	return r.Recipe, nil
}

// A recipeReader walks the syntax tree itself, to give each fault its line and
// to take values as they are written: 3.10 is not 3.1.
type recipeReader struct {
	Recipe
	path string
}

func (r *recipeReader) fault(at *token.Token, format string, args ...any) error {
	line := 1
	if at != nil {
		line = at.Position.Line
	}
	return fmt.Errorf("%s:%d: %s", r.path, line, fmt.Sprintf(format, args...))
}

func (r *recipeReader) read(text string) error {
	top, err := r.parse(text)
	if err != nil {
		return err
	}
	fields := map[string]*ast.MappingValueNode{}
	for _, field := range top.Values {
		fields[field.Key.GetToken().Value] = field
	}
	// First, since a later version's keys are not mistakes.
	version := fields["version"]
	if version != nil {
		if err := r.text(version.Value, "version", new(string), checkVersion); err != nil {
			return err
		}
	}
	for _, field := range top.Values {
		if err := r.field(field); err != nil {
			return err
		}
	}
	switch {
	case version == nil:
		return r.fault(nil, `the version is missing; begin with "version: %d"`, recipeVersion)
	case r.Modules != "" && r.Kernel == "":
		return r.fault(fields["modules"].Key.GetToken(), "%v", errModulesAlone)
	}
	return nil
}

func (r *recipeReader) parse(text string) (*ast.MappingNode, error) {
	file, err := parser.ParseBytes([]byte(text), 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		return nil, r.fault(syntax.GetToken(), "this is not valid YAML: %s", syntax.GetMessage())
	} else if err != nil {
		return nil, fmt.Errorf("%s is not valid YAML: %w", r.path, err)
	}
	var body ast.Node
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return nil, r.fault(doc.Body.GetToken(), "a second document begins here; give each recipe a file of its own")
		}
		body = doc.Body
	}
	top, ok := body.(*ast.MappingNode)
	if !ok {
		return nil, r.fault(nil, `a recipe has keys and values, such as "version: %d" and "packages: [jq]"`, recipeVersion)
	}
	return top, nil
}

func (r *recipeReader) field(field *ast.MappingValueNode) error {
	key, value := field.Key.GetToken().Value, field.Value
	if !slices.Contains(recipeKeys, key) {
		return r.fault(field.Key.GetToken(), "%q is not a key of a recipe; %s", key, keyHint(key))
	}
	if value.Type() == ast.NullType { // As when every item is commented out.
		return nil
	}
	switch key {
	case "name":
		return r.text(value, key, &r.Name, checkName)
	case "suite":
		return r.text(value, key, &r.Suite, checkSuite)
	case "mirror":
		return r.text(value, key, &r.Mirror, checkMirror)
	case "kernel":
		return r.file(value, key, &r.Kernel)
	case "modules":
		return r.file(value, key, &r.Modules)
	case "packages":
		return r.packages(value)
	case "env":
		return r.env(value)
	}
	return nil
}

// text reads one value, and checks it.
func (r *recipeReader) text(node ast.Node, what string, to *string, check func(string) error) error {
	switch n := node.(type) {
	case *ast.LiteralNode:
		*to = n.Value.Value
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		*to = n.GetToken().Value
	case *ast.NullNode:
		return r.fault(n.GetToken(), "%s is empty; give it a value, in quotes if that is empty or null", what)
	case *ast.MappingNode, *ast.SequenceNode:
		return r.fault(n.GetToken(), "%s must be a single value, not a list or keys", what)
	default:
		return r.fault(n.GetToken(), `%s has an anchor, an alias or a tag, which recipes do not use; write the value out, in quotes if it begins with "&", "*" or "!"`, what)
	}
	if err := check(*to); err != nil {
		return r.fault(node.GetToken(), "%v", err)
	}
	return nil
}

func (r *recipeReader) file(node ast.Node, key string, to *string) error {
	return r.text(node, key, to, func(path string) error {
		if !filepath.IsAbs(path) {
			*to = filepath.Join(filepath.Dir(r.path), path)
		}
		if _, err := os.Stat(*to); err != nil {
			return fmt.Errorf("%w; give %s as a path from the recipe's folder, or leave it out for Debian's", err, key)
		}
		return nil
	})
}

func (r *recipeReader) packages(node ast.Node) error {
	list, ok := node.(*ast.SequenceNode)
	if !ok {
		return r.fault(node.GetToken(), `packages must be a list, such as "packages: [jq, ripgrep]"`)
	}
	r.Packages = make([]string, len(list.Values))
	for i, item := range list.Values {
		if err := r.text(item, "a package", &r.Packages[i], checkPackage); err != nil {
			return err
		}
	}
	return nil
}

func (r *recipeReader) env(node ast.Node) error {
	variables, ok := node.(*ast.MappingNode)
	if !ok {
		return r.fault(node.GetToken(), `env must have names and values, such as "env: {TZ: UTC}"`)
	}
	for _, variable := range variables.Values {
		var name, value string
		if err := r.text(variable.Key, "a variable's name", &name, func(name string) error { return checkVariable(name, "") }); err != nil {
			return err
		}
		if err := r.text(variable.Value, name, &value, func(value string) error { return checkVariable(name, value) }); err != nil {
			return err
		}
		r.Env = append(r.Env, name+"="+value)
	}
	return nil
}

func checkVersion(text string) error {
	switch version, _ := strconv.ParseFloat(text, 64); {
	case version == recipeVersion:
		return nil
	case version > recipeVersion:
		return fmt.Errorf("the recipe has version %s, and this Cordon knows only %d; upgrade Cordon", text, recipeVersion)
	}
	return fmt.Errorf(`%q is not a version of recipes; write "version: %d"`, text, recipeVersion)
}

// keyHint guesses by the first letters, which differ from key to key and which slips mostly spare.
func keyHint(wrong string) string {
	all := "the keys are " + strings.Join(recipeKeys, ", ")
	for _, key := range recipeKeys {
		if strings.HasPrefix(strings.ToLower(wrong), key[:2]) {
			return fmt.Sprintf("did you mean %q? (%s)", key, all)
		}
	}
	return all
}
