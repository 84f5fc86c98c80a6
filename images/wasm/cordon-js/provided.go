package main

import (
	"slices"

	"github.com/grafana/sobek"
)

// provided is a built-in, CommonJS or JSON module, which has run already.
type provided struct{ exports *sobek.Object }

func (p *provided) Link() error                             { return nil }
func (p *provided) GetBindingValue(name string) sobek.Value { return p.exports.Get(name) }

func (p *provided) GetExportedNames(found func([]string), _ ...sobek.ModuleRecord) bool {
	found(p.exports.Keys())
	return true
}

func (p *provided) ResolveExport(name string, _ ...sobek.ResolveSetElement) (*sobek.ResolvedBinding, bool) {
	if !slices.Contains(p.exports.Keys(), name) {
		return nil, false
	}
	return &sobek.ResolvedBinding{Module: p, BindingName: name}, false
}

func (p *provided) Evaluate(vm *sobek.Runtime) *sobek.Promise {
	return vm.CyclicModuleRecordEvaluate(p, nil)
}

// The engine keeps track only of cyclic modules, which have these methods too.

func (p *provided) RequestedModules() []string   { return nil }
func (p *provided) InitializeEnvironment() error { return nil }
func (p *provided) HasTLA() bool                 { return false }

func (p *provided) Instantiate(*sobek.Runtime) (sobek.CyclicModuleInstance, error) { return p, nil }

func (p *provided) ExecuteModule(_ *sobek.Runtime, _, _ func(any) error) (sobek.CyclicModuleInstance, error) {
	return p, nil
}
