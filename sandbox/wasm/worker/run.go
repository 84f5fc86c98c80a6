package worker

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/wasi"
)

const (
	// trapped is the status of abort.
	trapped   = 128 + int(unix.SIGABRT)
	maxFrames = 10
)

var anonymous = wazero.NewModuleConfig().WithName("").WithStartFunctions()

func (w *worker) run(m *link.Run) (link.Done, error) {
	compiled, ok := w.modules[m.Hash]
	if !ok {
		return link.Done{}, link.ErrProtocol
	}
	if size := min(uint64(w.limits.FileSize), uint64(cmp.Or(m.MaxFileSize, -1))); size != w.maxFileSize {
		if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: uint64(w.limits.FileSize)}); err != nil {
			return link.Done{}, err
		}
		w.maxFileSize = size
	}
	if compiled.interpreted { // That makes garbage at every call.
		w.heap.start(w.limits.Memory)
		defer w.heap.stop()
	}
	w.system.Begin(m)
	defer w.system.End()
	done := outcome(w.execute(compiled))
	done.PeakMemory = int64(len(w.system.Memory))
	return done, nil
}

// A linkError is a failure before any of a module's code has run.
type linkError struct{ error }

func (w *worker) execute(m module) (err error) {
	defer func() {
		// wazero recovers only while code runs, and not from the first allocation.
		if failure := recover(); failure == errOutOfMemory { //nolint:errorlint // It is not wrapped.
			err = errOutOfMemory
		} else if failure != nil {
			panic(failure)
		}
	}()
	ctx := context.Background()
	instance, err := m.engine.InstantiateModule(experimental.WithMemoryAllocator(ctx, &w.memory), m.CompiledModule, anonymous)
	if err != nil && !strings.HasPrefix(err.Error(), "start ") {
		return linkError{err}
	} else if err != nil {
		return err
	}
	defer instance.Close(ctx) //nolint:errcheck // It holds no files.
	_, err = instance.ExportedFunction(start).Call(ctx)
	return err
}

func outcome(err error) link.Done {
	exit, exited := errors.AsType[wasi.Exit](err)
	_, unlinked := errors.AsType[linkError](err)
	switch {
	case err == nil:
		return link.Done{}
	case exit.Signal != 0:
		return link.Done{Status: 128 + int(exit.Signal), Signal: exit.Signal}
	case exited:
		// A failure must not become a success by losing its upper bits.
		return link.Done{Status: int(cmp.Or(exit.Code%256, min(exit.Code, 1)))}
	case errors.Is(err, errOutOfMemory):
		return link.Done{Status: 128 + int(unix.SIGKILL), Signal: unix.SIGKILL, OutOfMemory: true}
	case unlinked:
		return link.Done{Status: notRunnable, Complaint: "cannot be started: " + err.Error()}
	}
	cause, stack, _ := strings.Cut(err.Error(), "\nwasm stack trace:\n")
	complaint := "trapped: " + strings.NewReplacer("wasm error: ", "", " (recovered by wazero)", "").Replace(cause)
	for i, frame := range strings.FieldsFunc(stack, func(r rune) bool { return r == '\n' }) {
		if i == maxFrames {
			complaint += "\n  ..."
			break
		}
		name, _, _ := strings.Cut(strings.TrimLeft(frame, "\t."), "(i")
		complaint += "\n  in " + strings.TrimSuffix(strings.TrimSuffix(name, " i32"), "()")
	}
	return link.Done{Status: trapped, Complaint: complaint}
}
