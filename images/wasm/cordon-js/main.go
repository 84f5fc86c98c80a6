// Command cordon-js is the wasm tier's JavaScript interpreter. It runs the file
// named in its arguments, or else its standard input, much as Node would.
//
// The engine is sobek. Node's modules are in lib/, and each is parsed only when
// a program first uses it. They reach the outside through the functions of host.
package main

import (
	"fmt"
	"runtime/debug"

	"github.com/grafana/sobek"
)

func main() {
	// Collection is slow under WASI. With this, short programs end before the first.
	debug.SetGCPercent(200)
	fail(run())
}

// run returns only for a failure that JavaScript cannot catch.
func run() (err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *sobek.StackOverflowError:
			err = failure
		default:
			err = fmt.Errorf("the interpreter failed: %v; a Linux tier has Node itself", failure)
		}
	}()
	vm := sobek.New()
	limitDepth(vm)
	h := newHost(vm)
	boot, err := h.library("internal/boot")
	if err != nil {
		return err
	}
	start, _ := sobek.AssertFunction(boot)
	result, err := start(sobek.Undefined(), vm.ToValue(h.functions()))
	if err != nil {
		return err
	}
	// The engine runs promise jobs when the outermost call returns, so the event
	// loop has to come back here after each callback.
	turn, _ := sobek.AssertFunction(result)
	for {
		if _, err := turn(sobek.Undefined()); err != nil {
			return err
		}
	}
}
