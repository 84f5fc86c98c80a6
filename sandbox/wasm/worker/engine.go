package worker

import (
	"context"
	"runtime"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/cpu"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/wasi"
)

// With the threads feature, a module that wants threads is refused by its imports' names.
const allFeatures = api.CoreFeaturesV2 | experimental.CoreFeaturesThreads | experimental.CoreFeaturesTailCall |
	experimental.CoreFeaturesExtendedConst | experimental.CoreFeaturesExceptionHandling

// compiledFeatures leaves to the interpreter what wazero's compiler cannot do.
func compiledFeatures() api.CoreFeatures {
	// In wazero 1.12 a catch finds the locals as they were when its try began.
	features := allFeatures &^ experimental.CoreFeaturesExceptionHandling
	if runtime.GOARCH == "arm64" && !cpu.ARM64.HasATOMICS {
		features &^= experimental.CoreFeaturesThreads // wazero would compile no module at all.
	}
	return features
}

// An engine is a runtime that offers WASI.
type engine struct {
	wazero.Runtime
	host api.Module
}

func newEngine(config wazero.RuntimeConfig, system *wasi.System) (e engine, err error) {
	ctx := context.Background()
	// Debug information would be read at every exit, to describe the stack.
	e.Runtime = wazero.NewRuntimeWithConfig(ctx, config.WithDebugInfoEnabled(false))
	e.host, err = system.Instantiate(ctx, e.Runtime)
	return e, err
}

// A module is ready to run on its engine.
type module struct {
	wazero.CompiledModule
	engine      engine
	interpreted bool
}

// prepare compiles a module or, if it cannot, readies it for the interpreter.
func (w *worker) prepare(binary []byte) (module, error) {
	ctx := experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0))
	compiled, err := w.compiler.CompileModule(ctx, binary)
	if err == nil || w.entry.asked {
		// Where it may not make code, wazero interprets without a word, and asks for no entry.
		return module{compiled, w.compiler, !w.entry.asked}, err
	}
	interpreter, err := w.interpreter()
	if err != nil {
		return module{}, err
	}
	compiled, err = interpreter.CompileModule(ctx, binary)
	return module{compiled, interpreter, true}, err
}
