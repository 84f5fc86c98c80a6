package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/grafana/sobek"
)

// limitDepth allows about the depth of calls that Node does. The engine lets no
// program catch an overflow.
func limitDepth(vm *sobek.Runtime) {
	vm.SetMaxCallStackSize(10000)
	// Unwinding through built-in functions takes time quadratic in their number,
	// so those that programs recurse through end the process on the spot.
	arrays := vm.NewArray().Prototype()
	for _, name := range []string{"forEach", "map", "flatMap", "filter", "reduce", "some", "every"} {
		original := arrays.Get(name).Export().(func(sobek.FunctionCall) sobek.Value)
		guarded := vm.ToValue(func(call sobek.FunctionCall) sobek.Value {
			defer exitOnOverflow()
			return original(call)
		}).ToObject(vm)
		// Neither object is frozen yet.
		for key, value := range map[string]any{"name": name, "length": 1} {
			_ = guarded.DefineDataProperty(key, vm.ToValue(value), sobek.FLAG_FALSE, sobek.FLAG_TRUE, sobek.FLAG_FALSE)
		}
		_ = arrays.Set(name, guarded)
	}
}

func exitOnOverflow() {
	switch failure := recover().(type) {
	case nil:
	case *sobek.StackOverflowError:
		fail(failure)
	default:
		panic(failure)
	}
}

func fail(err error) {
	fmt.Fprintln(os.Stderr, describe(err))
	os.Exit(1)
}

func describe(err error) string {
	overflow, ok := errors.AsType[*sobek.StackOverflowError](err)
	if !ok {
		return err.Error()
	}
	lines := []string{"RangeError: Maximum call stack size exceeded"}
	for _, frame := range overflow.Stack() {
		if at := frame.Position(); at.Line > 0 && !strings.HasPrefix(at.Filename, "node:") && len(lines) <= 10 {
			lines = append(lines, fmt.Sprintf("    at %s (%s)", frame.FuncName(), at))
		}
	}
	return strings.Join(lines, "\n")
}
