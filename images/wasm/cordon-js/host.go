package main

import (
	"embed"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/grafana/sobek"
	"github.com/grafana/sobek/parser"
)

//go:embed lib
var lib embed.FS

// A host gives lib/ what JavaScript cannot do by itself.
type host struct {
	vm *sobek.Runtime
	// rejected holds the rejected promises that have no handler, oldest first.
	rejected []*sobek.Promise
}

// functions are called from JavaScript, where an error is thrown.
type functions map[string]any

func newHost(vm *sobek.Runtime) *host {
	h := &host{vm: vm}
	vm.SetParserOptions(parser.WithDisableSourceMaps)
	vm.SetPromiseRejectionTracker(func(p *sobek.Promise, operation sobek.PromiseRejectionOperation) {
		if operation == sobek.PromiseRejectionReject {
			h.rejected = append(h.rejected, p)
		} else if i := slices.Index(h.rejected, p); i >= 0 {
			h.rejected = slices.Delete(h.rejected, i, i+1)
		}
	})
	return h
}

func (h *host) functions() functions {
	started := time.Now()
	all := functions{
		"args":    func() []string { return os.Args },
		"environ": os.Environ,
		"exit":    os.Exit,
		"now":     func() float64 { return float64(time.Since(started)) / float64(time.Millisecond) },
		"sleep":   func(ms float64) { time.Sleep(time.Duration(ms * float64(time.Millisecond))) },
		"memory": func() []uint64 {
			var m runtime.MemStats
			runtime.ReadMemStats(&m)
			return []uint64{m.Sys, m.HeapSys, m.HeapAlloc}
		},
		"library":      h.library,
		"hasLibrary":   func(name string) bool { _, err := lib.Open("lib/" + name + ".js"); return err == nil },
		"promiseState": h.promiseState,
		"nextRejected": h.nextRejected,
	}
	maps.Copy(all, newFiles(h.vm).functions())
	maps.Copy(all, newModules(h.vm).functions())
	maps.Copy(all, byteFunctions(h.vm))
	return all
}

// library compiles a file of lib/ to a function of host, require and module.
func (h *host) library(name string) (sobek.Value, error) {
	source, err := lib.ReadFile("lib/" + name + ".js")
	if err != nil {
		return nil, err
	}
	program, err := compileScript("node:"+name, "(function (host, require, module) {'use strict';", string(source))
	if err != nil {
		return nil, err
	}
	return h.vm.RunProgram(program)
}

// promiseState returns the state's name and the result, or null for another object.
func (h *host) promiseState(object *sobek.Object) sobek.Value {
	p, ok := object.Export().(*sobek.Promise)
	if !ok {
		return sobek.Null()
	}
	names := map[sobek.PromiseState]string{
		sobek.PromiseStatePending: "pending", sobek.PromiseStateFulfilled: "fulfilled", sobek.PromiseStateRejected: "rejected",
	}
	return h.vm.NewArray(names[p.State()], p.Result())
}

func (h *host) nextRejected() sobek.Value {
	if len(h.rejected) == 0 {
		return sobek.Undefined()
	}
	p := h.rejected[0]
	h.rejected = h.rejected[1:]
	return h.vm.ToValue(p)
}
