// Package worker is cordon-wasm: the process that compiles and runs modules, one
// at a time. Cordon stops a module by killing it.
package worker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"

	"github.com/tetratelabs/wazero"
	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/wasi"
)

const socketFD = 3

type worker struct {
	conn        *link.Conn
	limits      link.Setup
	system      *wasi.System
	compiler    engine
	interpreter func() (engine, error)
	entry       *entry
	modules     map[link.Hash]module
	heap        collector
	memory      linearMemory
	// maxFileSize is the limit in force.
	maxFileSize uint64
}

// Main serves Cordon until it has gone, and exits.
func Main() {
	if err := serve(); !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "cordon-wasm:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve() error {
	if _, err := unix.GetsockoptInt(socketFD, unix.SOL_SOCKET, unix.SO_TYPE); err != nil {
		return errors.New("this is the worker of Cordon's wasm tier; run cordon instead")
	}
	w := &worker{conn: link.ToCordon(socketFD), modules: map[link.Hash]module{}}
	for {
		m, err := w.conn.Receive()
		if err != nil {
			return err
		}
		var done link.Done
		fds := w.conn.TakeFDs()
		switch m := m.(type) {
		case *link.Setup:
			err = w.setUp(m, fds)
		case *link.Load:
			done, err = w.load(m, fds)
		case *link.Run:
			done, err = w.run(m)
		default:
			err = link.ErrProtocol
		}
		if err != nil {
			return err
		}
		for _, fd := range fds {
			unix.Close(fd)
		}
		done.CPU, done.Complaint = wasi.CPU(), fmt.Sprintf("%.4000s", done.Complaint)
		if err := w.conn.Send(&done); err != nil {
			return err
		}
		// Nobody waits for these.
		w.memory.unmap()
		w.heap.collectIfDue()
	}
}

func (w *worker) setUp(setup *link.Setup, tasks []int) (err error) {
	if setup.Version != link.Version {
		return errors.New("it is of another version than cordon; install them together")
	}
	w.limits = *setup
	w.heap.stop()
	runtime.GOMAXPROCS(min(runtime.NumCPU(), 4))
	if err := confine(setup, tasks); err != nil {
		return err
	}
	cache := wazero.NewCompilationCache()
	if w.entry, err = attachEntry(cache, w.conn); err != nil {
		return err
	}
	w.system = &wasi.System{Conn: w.conn, Rest: w.heap.collectIfDue}
	w.memory = linearMemory{limit: uint64(setup.Memory), shown: &w.system.Memory}
	w.interpreter = sync.OnceValues(func() (engine, error) {
		return newEngine(wazero.NewRuntimeConfigInterpreter().WithCoreFeatures(allFeatures), w.system)
	})
	w.compiler, err = newEngine(wazero.NewRuntimeConfig().WithCoreFeatures(compiledFeatures()).WithCompilationCache(cache), w.system)
	return err
}
