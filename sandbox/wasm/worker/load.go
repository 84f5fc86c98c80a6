package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/wasi"
)

const (
	notRunnable = 126
	start       = "_start"
)

func (w *worker) load(m *link.Load, fds []int) (link.Done, error) {
	if len(fds) == 0 {
		return link.Done{}, link.ErrProtocol
	}
	binary, err := mapFile(fds[0])
	if err != nil {
		return link.Done{}, fmt.Errorf("read the module: %w", err)
	}
	defer unix.Munmap(binary) //nolint:errcheck // It was mapped above.
	var cached []byte
	if len(fds) > 1 {
		cached, _ = mapFile(fds[1]) // What cannot be read is made again.
		defer unix.Munmap(cached)   //nolint:errcheck // Likewise.
	}
	*w.entry = entry{conn: w.conn, data: cached, compile: m.Compile}
	if m.Compile {
		w.heap.start(w.limits.Memory)
		defer w.heap.stop()
	}
	compiled, err := w.prepare(binary)
	w.entry.data = nil
	switch {
	case errors.Is(err, errStale), err != nil && w.entry.offered:
		return link.Done{Stale: true}, nil
	case err != nil:
		return link.Done{Status: notRunnable, Complaint: "is not a valid module, or uses a feature that this tier lacks: " + err.Error()}, nil
	}
	if complaint := compiled.check(); complaint != "" {
		return link.Done{Status: notRunnable, Complaint: complaint}, compiled.Close(context.Background())
	}
	w.modules[m.Hash] = compiled
	return link.Done{}, nil
}

// mapFile is for files that never change. wazero copies what it keeps.
func mapFile(fd int) ([]byte, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	}
	return unix.Mmap(fd, 0, int(st.Size), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_POPULATE)
}

// check says why a module is no WASI command.
func (m module) check() string {
	var foreign []string
	offered := m.engine.host.ExportedFunctionDefinitions()
	for _, f := range m.ImportedFunctions() {
		if from, name, _ := f.Import(); from != wasi.Name || offered[name] == nil {
			foreign = append(foreign, from+"."+name)
		}
	}
	for _, memory := range m.ImportedMemories() {
		from, name, _ := memory.Import()
		foreign = append(foreign, from+"."+name)
	}
	if len(foreign) > 0 {
		names := fmt.Sprintf("%.80q", foreign[:min(len(foreign), 8)])
		if names = names[1 : len(names)-1]; len(foreign) > 8 {
			names += fmt.Sprintf(" and %d more", len(foreign)-8)
		}
		return fmt.Sprintf("imports what WASI preview 1 does not have: %s; %s", names, advice(foreign))
	}
	switch exports := m.ExportedFunctions(); {
	case exports[start] == nil && exports["_initialize"] != nil:
		return "exports no _start: it is a library (a reactor); build it as a command, with a main function"
	case exports[start] == nil:
		return "exports no _start; build it as a WASI command, with a main function"
	case len(exports[start].ParamTypes()) > 0:
		return "has a _start that takes arguments, which that of a WASI command does not"
	}
	return ""
}

func advice(imports []string) string {
	for _, known := range []struct{ mark, advice string }{
		{"thread-spawn", "this tier has no threads, so build it without them"},
		{"wbindgen", "wasm-bindgen made it for JavaScript, so build it for wasm32-wasip1"},
		{"__wbg_", "wasm-bindgen made it for JavaScript, so build it for wasm32-wasip1"},
		{"emscripten", "Emscripten made it for JavaScript, so build it with -sSTANDALONE_WASM or with wasi-sdk"},
		{"gojs.", "it was built with GOOS=js, so build it with GOOS=wasip1"},
		{"wasi_unstable.", "it was built for an earlier WASI, so build it again with a newer toolchain"},
		{"wasi:", "it was built for WASI preview 2, so build it for wasm32-wasip1"},
	} {
		if slices.ContainsFunc(imports, func(name string) bool { return strings.Contains(name, known.mark) }) {
			return known.advice
		}
	}
	return "build it for wasm32-wasip1, with no other imports"
}
