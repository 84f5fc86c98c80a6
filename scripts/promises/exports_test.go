package promises

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

func TestExportedNames(t *testing.T) {
	var have []string
	for dir, file := range sources(t) {
		if file.Name.Name != "main" && !slices.Contains(strings.Split(dir, "/"), "internal") {
			for _, line := range exports(file) {
				have = append(have, dir+": "+line)
			}
		}
	}
	keep(t, "go", have)
}

// exports has a line for each thing that can be kept or broken by itself.
func exports(file *ast.File) (lines []string) {
	// What a parameter is called is no promise.
	ast.Inspect(file, func(n ast.Node) bool {
		if f, ok := n.(*ast.FuncType); ok {
			unname(f.Params)
			unname(f.Results)
		}
		return true
	})
	for _, decl := range file.Decls {
		switch d := decl.(type) {
		case *ast.FuncDecl:
			owner := ""
			if d.Recv != nil {
				owner = types.ExprString(d.Recv.List[0].Type) + "."
			}
			if d.Name.IsExported() && (owner == "" || ast.IsExported(strings.TrimPrefix(owner, "*"))) {
				lines = append(lines, "func "+owner+d.Name.Name+strings.TrimPrefix(types.ExprString(d.Type), "func"))
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				lines = append(lines, declared(d.Tok, spec)...)
			}
		}
	}
	return lines
}

func unname(list *ast.FieldList) {
	if list == nil {
		return
	}
	var fields []*ast.Field
	for _, f := range list.List {
		for range max(len(f.Names), 1) {
			fields = append(fields, &ast.Field{Type: f.Type})
		}
	}
	list.List = fields
}

func declared(kind token.Token, spec ast.Spec) (lines []string) {
	if values, ok := spec.(*ast.ValueSpec); ok {
		for _, name := range values.Names {
			if name.IsExported() {
				lines = append(lines, kind.String()+" "+name.Name)
			}
		}
	}
	s, ok := spec.(*ast.TypeSpec)
	if !ok || !s.Name.IsExported() {
		return lines
	}
	// An interface is one line, since a method more breaks those who implement it.
	fields, ok := s.Type.(*ast.StructType)
	if !ok {
		return []string{"type " + s.Name.Name + " " + types.ExprString(s.Type)}
	}
	for _, f := range fields.Fields.List {
		text := types.ExprString(f.Type)
		if f.Names == nil && ast.IsExported(text[strings.LastIndexAny(text, "*.")+1:]) {
			lines = append(lines, "type "+s.Name.Name+" embeds "+text)
		}
		for _, name := range f.Names {
			if name.IsExported() {
				lines = append(lines, "field "+s.Name.Name+"."+name.Name+" "+text)
			}
		}
	}
	return append(lines, "type "+s.Name.Name+" struct")
}
