package main

import (
	"errors"
	"reflect"

	"github.com/grafana/sobek"
)

// modules connects the engine's ES modules to the loader in lib/module.js.
type modules struct {
	vm *sobek.Runtime
	// records holds what can be imported, by file or built-in name.
	records map[string]sobek.ModuleRecord
	// names is keyed by the engine's referrers: module records and programs.
	names map[any]string
	// load, in JavaScript, adds a specifier to records and returns its name there.
	load func(specifier, from string) (string, error)
}

func newModules(vm *sobek.Runtime) *modules {
	m := &modules{vm: vm, records: map[string]sobek.ModuleRecord{}, names: map[any]string{}}
	vm.SetImportModuleDynamically(func(referrer any, specifier sobek.Value, promise any) {
		record, err := m.resolve(referrer, specifier.String())
		vm.FinishLoadingImportModule(referrer, specifier, promise, record, m.thrown(err))
	})
	return m
}

func (m *modules) functions() functions {
	return functions{
		"compile":  m.compile,
		"evaluate": m.evaluate,
		"unwrap":   m.unwrap,
		"provide": func(name string, exports *sobek.Object) {
			if m.records[name] == nil {
				m.records[name] = &provided{exports}
			}
		},
		"namespace": func(name string) *sobek.Object { return m.vm.NamespaceObjectFor(m.records[name]) },
		"setLoader": func(load sobek.Callable, describe func(meta *sobek.Object, name string)) {
			m.load = func(specifier, from string) (string, error) {
				name, err := load(sobek.Undefined(), m.vm.ToValue(specifier), m.vm.ToValue(from))
				if err != nil {
					return "", err
				}
				return name.String(), nil
			}
			m.vm.SetFinalImportMeta(func(meta *sobek.Object, record sobek.ModuleRecord) { describe(meta, m.names[record]) })
		},
	}
}

// compile returns the function of a CommonJS module. For what is only valid as
// an ES module it returns undefined, and keeps the module for evaluate.
func (m *modules) compile(name, source string, onlyModule bool) (sobek.Value, error) {
	var asScript error
	if !onlyModule {
		program, err := compileScript(name, commonJS, source)
		if err == nil {
			m.names[program] = name
			return m.vm.RunProgram(program)
		}
		asScript = err
	}
	record, err := compileModule(name, source, m.resolve)
	if err != nil {
		panic(m.thrown(likelier(asScript, err)))
	}
	m.records[name], m.names[record] = record, name
	return sobek.Undefined(), nil
}

func (m *modules) evaluate(name string) *sobek.Promise {
	record := m.records[name]
	if err := record.Link(); err != nil {
		panic(m.thrown(err))
	}
	return record.Evaluate(m.vm)
}

func (m *modules) resolve(referrer any, specifier string) (sobek.ModuleRecord, error) {
	name, err := m.load(specifier, m.names[referrer])
	return m.records[name], err
}

// unwrap undoes the engine's habit of rejecting an evaluation with a Go error.
func (m *modules) unwrap(reason sobek.Value) any {
	if t := reason.ExportType(); t != nil && t.Implements(reflect.TypeFor[error]()) {
		return m.thrown(reason.Export().(error))
	}
	return reason
}

// thrown returns an error as JavaScript should see it, or nil for none.
func (m *modules) thrown(err error) any {
	if err == nil {
		return nil
	}
	if exception, ok := errors.AsType[*sobek.Exception](err); ok {
		return exception.Value()
	}
	if _, ok := errors.AsType[*sobek.StackOverflowError](err); ok {
		panic(err)
	}
	message, at := locate(err)
	object, _ := m.vm.New(m.vm.Get("SyntaxError"), m.vm.ToValue(message))
	if at.Line > 0 {
		_ = object.Set("stack", "SyntaxError: "+message+"\n    at "+at.String()) // It is writable.
	}
	return object
}
