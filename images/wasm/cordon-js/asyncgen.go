package main

import (
	"reflect"
	"strings"

	"github.com/grafana/sobek/ast"
	"github.com/grafana/sobek/file"
	"github.com/grafana/sobek/unistring"
)

// hasAsyncGenerator spares most programs the walk. It may err towards true.
func hasAsyncGenerator(source string) bool {
	for _, rest := range strings.Split(source, "async")[1:] {
		rest = strings.TrimPrefix(strings.TrimSpace(rest), "function")
		if strings.HasPrefix(strings.TrimSpace(rest), "*") {
			return true
		}
	}
	return false
}

// lowerAsyncGenerators rewrites what the engine parses but cannot compile:
//
//	async function* f() { try { yield x } catch (e) {} }
//
// becomes this, which lib/internal/generator.js drives:
//
//	function f() { return __asyncGenerator(async __g => { try { await __g.yield(x) } catch (e) { __g.guard(e) } }) }
func lowerAsyncGenerators(tree *ast.Program) { lower(reflect.ValueOf(tree.Body), false) }

// lower walks by reflection, as the tree has no visitor. inside says that the
// nearest function is an async generator.
func lower(v reflect.Value, inside bool) {
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			lower(v.Index(i), inside)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			// A DeclarationList repeats nodes of the body.
			if field := v.Type().Field(i); field.IsExported() && field.Name != "DeclarationList" {
				lower(v.Field(i), inside)
			}
		}
	case reflect.Interface, reflect.Pointer:
		if !v.IsNil() {
			lowerNode(v, inside)
		}
	}
}

func lowerNode(v reflect.Value, inside bool) {
	switch node := v.Interface().(type) {
	case *ast.FunctionLiteral:
		both := node.Async && node.Generator
		lower(reflect.ValueOf(node).Elem(), both)
		if both {
			wrapBody(node)
		}
	case *ast.ArrowFunctionLiteral:
		lower(reflect.ValueOf(node).Elem(), false)
	case *ast.YieldExpression:
		lower(reflect.ValueOf(node).Elem(), inside)
		if inside {
			method := unistring.String("yield")
			if node.Delegate {
				method = "delegate"
			}
			v.Set(reflect.ValueOf(&ast.AwaitExpression{Await: node.Yield, Argument: callDriver(node.Yield, method, node.Argument)}))
		}
	case *ast.CatchStatement:
		lower(reflect.ValueOf(node).Elem(), inside)
		if inside {
			guardCatch(node)
		}
	default:
		lower(v.Elem(), inside)
	}
}

func wrapBody(f *ast.FunctionLiteral) {
	at := f.Body.LeftBrace
	driver := &ast.Binding{Target: &ast.Identifier{Name: "__g", Idx: at}}
	body := &ast.ArrowFunctionLiteral{
		Start: at, End: f.Body.Idx1(), Async: true, Body: f.Body, DeclarationList: f.DeclarationList,
		ParameterList: &ast.ParameterList{Opening: at, Closing: at, List: []*ast.Binding{driver}},
	}
	start := call(at, &ast.Identifier{Name: "__asyncGenerator", Idx: at}, body)
	f.Async, f.Generator, f.DeclarationList = false, false, nil
	f.Body = &ast.BlockStatement{
		LeftBrace: at, RightBrace: f.Body.RightBrace, List: []ast.Statement{&ast.ReturnStatement{Return: at, Argument: start}},
	}
}

// guardCatch lets through the exception that stands for a call of return().
func guardCatch(c *ast.CatchStatement) {
	if c.Parameter == nil {
		c.Parameter = &ast.Identifier{Name: "__caught", Idx: c.Catch}
	}
	if caught, ok := c.Parameter.(*ast.Identifier); ok {
		guard := &ast.ExpressionStatement{Expression: callDriver(c.Catch, "guard", caught)}
		c.Body.List = append([]ast.Statement{guard}, c.Body.List...)
	}
}

func callDriver(at file.Idx, method unistring.String, argument ast.Expression) ast.Expression {
	driver := &ast.Identifier{Name: "__g", Idx: at}
	return call(at, &ast.DotExpression{Left: driver, Identifier: ast.Identifier{Name: method, Idx: at}}, argument)
}

func call(at file.Idx, callee, argument ast.Expression) ast.Expression {
	c := &ast.CallExpression{Callee: callee, LeftParenthesis: at, RightParenthesis: at}
	if argument != nil {
		c.ArgumentList = []ast.Expression{argument}
	}
	return c
}
