package wasm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

func sized(s string) string { return string([]byte{byte(len(s))}) + s }

// assemble returns a module with a table and one function. Its imports are
// "module name", and like it have no parameters.
func assemble(imports []string, export, code string) string {
	count, list := string([]byte{byte(len(imports))}), ""
	for _, name := range imports {
		from, name, _ := strings.Cut(name, " ")
		list += sized(from) + sized(name) + "\x00\x00"
	}
	return "\x00asm\x01\x00\x00\x00" + "\x01" + sized("\x01\x60\x00\x00") + "\x02" + sized(count+list) + "\x03" + sized("\x01\x00") +
		"\x04" + sized("\x01\x70\x00\x00") + "\x07" + sized("\x01"+sized(export)+"\x00"+count) + "\x0a" + sized("\x01"+sized("\x00"+code+"\x0b"))
}

const nop, unreachable = "\x01", "\x00"

func (f *fixture) write(name, data string) {
	f.must(os.WriteFile(filepath.Join(f.host, name), []byte(data), 0o644))
}

func (f *fixture) entries() []string {
	names, _ := filepath.Glob(f.spec.Images + "/compiled/v1/*")
	return names
}

func TestWhatIsNoCommand(t *testing.T) {
	f := newFixture(t)
	f.spec.Images = t.TempDir()
	sound := assemble(nil, "_start", nop)
	cases := []struct{ data, want string }{
		{"", "is empty"},
		{"\x7fELF\x02", "Linux program"},
		{"#!/bin/sh\n", "is a script"},
		{"\n(module)", "WAT"},
		{"PK\x03\x04\x1b[2J", `begins with "PK\x03\x04\x1b[2J"`},
		{"\x00asm\x0d\x00\x01\x00", "preview 2"},
		{"\x00asm", "cut short"},
		{sound[:len(sound)-2], "not a valid module"},
		{assemble(nil, "main", nop), "no _start"},
		{assemble(nil, "_initialize", nop), "library"},
		{assemble([]string{"env f", "wasi_snapshot_preview1 sock_open"}, "_start", nop), `"env.f" "wasi_snapshot_preview1.sock_open"`},
		{assemble([]string{"wasi thread-spawn"}, "_start", nop), "no threads"},
		{assemble([]string{"env emscripten_memcpy_js"}, "_start", nop), "Emscripten"},
		{assemble([]string{"wbg __wbindgen_throw"}, "_start", nop), "wasm-bindgen"},
	}
	for i, c := range cases {
		f.write(fmt.Sprint(i), c.data)
	}
	f.write("sound", sound)
	f.write("mistyped", assemble([]string{"wasi_snapshot_preview1 fd_write"}, "_start", nop))
	f.onHost("mkdir folder; mkfifo fifo; cp sound huge; truncate -s 257M huge")
	for i, c := range cases {
		f.fails(sandbox.Command{Args: []string{fmt.Sprint(i)}}, notRunnable, fmt.Sprint("cordon: ", i, " "), c.want)
	}
	for name, want := range map[string]string{"folder": "is a folder", "fifo": "not a regular file", "huge": "256 MiB"} {
		f.fails(sandbox.Command{Args: []string{name}}, notRunnable, want)
	}
	f.fails(sandbox.Command{Args: []string{"missing"}}, notFound, "missing was not found")
	f.fails(sandbox.Command{Args: []string{"x"}, Module: &sandbox.Module{Path: "/missing"}}, notFound, "/missing")
	if left := f.entries(); left != nil {
		t.Errorf("the cache has %q", left)
	}
	f.fails(sandbox.Command{Args: []string{"mistyped"}}, notRunnable, "fd_write", "signature mismatch")
	f.gives(sandbox.Command{Args: []string{"sound"}}, "")
	f.changed()
}

func TestTraps(t *testing.T) {
	f := newFixture(t)
	f.fails(f.tool("say before; trap"), 134, "before\ncordon: tool trapped: unreachable\n  in culprit\n")
	f.fails(f.tool("stray"), 134, "out of bounds memory access")
	f.fails(f.tool("point"), 134, "pointer outside", "random_get")
	f.fails(f.tool("recurse"), 134, "stack overflow")
	f.prints("say fine", "fine")
}

// wazero's compiler would forget what was set between try and throw. Its
// interpreter makes garbage at each call, here more than the limit.
func TestExceptions(t *testing.T) {
	const (
		try    = "\x02\x40\x1f\x40\x01\x02\x00" + "\x41\x80\x80\xc0\x01\x21\x00" + "\x08\x00\x0b\x0b" // Set n to 3<<20, throw and catch.
		verify = "\x20\x00\x45\x04\x40" + unreachable + "\x0b"                                        // Trap if n is 0.
		repeat = "\x03\x40\x10\x01\x20\x00\x41\x01\x6b\x22\x00\x0d\x00\x0b"                           // Make n calls.
	)
	f := newFixture(t)
	f.spec.Limits.Memory = 48 << 20
	f.write("m", "\x00asm\x01\x00\x00\x00"+"\x01"+sized("\x01\x60\x00\x00")+"\x03"+sized("\x02\x00\x00")+"\x0d"+sized("\x01\x00\x00")+
		"\x07"+sized("\x01"+sized("_start")+"\x00\x00")+"\x0a"+sized("\x02"+sized("\x01\x01\x7f"+try+verify+repeat+"\x0b")+sized("\x00\x0b")))
	f.gives(sandbox.Command{Args: []string{"m"}}, "")
}

func TestAChangedModuleIsNotRunFromItsOldCode(t *testing.T) {
	f := newFixture(t)
	f.options.Mode = vfs.Through
	run, then := sandbox.Command{Args: []string{"m"}}, time.Unix(1000, 0)
	// The file keeps its inode, size and date, and is run both at once and when it has settled.
	for _, age := range []time.Duration{0, 0, 60 * time.Millisecond} {
		for code, status := range map[string]int{nop: 0, unreachable: 134} {
			f.write("m", assemble(nil, "_start", code))
			f.must(os.Chtimes(filepath.Join(f.host, "m"), then, then))
			time.Sleep(age)
			f.fails(run, status)
			f.fails(run, status)
		}
	}
}

func TestCompiledCodeIsKeptAndRebuilt(t *testing.T) {
	f := newFixture(t)
	f.spec.Images = t.TempDir()
	f.write("other", assemble(nil, "_start", nop))
	module, err := os.ReadFile(cTool(t))
	f.must(err)
	entry := fmt.Sprintf("%s/compiled/v1/%x", f.spec.Images, sha256.Sum256(module))
	// run reports whether a new sandbox made the entry anew.
	run := func() bool {
		before, _ := os.Stat(entry)
		f.stop()
		f.gives(sandbox.Command{Args: []string{"other"}}, "")
		used := f.pids()
		f.prints("say fine", "fine")
		after, err := os.Stat(entry)
		f.must(err)
		made := before == nil || !os.SameFile(before, after)
		if made == slices.Equal(used, f.pids()) {
			t.Errorf("made is %v, and the workers were %v and then %v: only a new one may compile", made, used, f.pids())
		}
		return made
	}
	if !run() || run() {
		t.Fatal("the entry was not made once")
	}
	for _, damage := range []string{"truncate -s 0 @", "truncate -s -9 @", "printf XXXX | dd of=@ bs=1 seek=60 conv=notrunc", "chmod o+w @",
		"cp $(ls -d " + filepath.Dir(entry) + "/* | grep -v @) @"} {
		if f.onHost(strings.ReplaceAll(damage, "@", entry)); !run() || run() {
			t.Errorf("after %s the entry was not made once", damage)
		}
	}
	if len(f.entries()) != 2 {
		t.Errorf("the cache has %q", f.entries())
	}
	f.stop()
	f.spec.Images = "/dev/null/nowhere"
	f.prints("say fine", "fine")
}

func TestLoadCompilesOutsideTheCallsBounds(t *testing.T) {
	f := newFixture(t)
	f.spec.Images = t.TempDir()
	cmd := sandbox.Command{Args: []string{"go", "sources"}, Module: &sandbox.Module{Path: goTool(t)}}
	s := f.box().(*box)
	s.spec.Limits.Memory = 1 << 20 // No worker could start in that.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for len(s.compiling) == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	if err := s.Load(ctx, cmd); err != nil && !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	s.compiling <- struct{}{}
	if <-s.compiling; len(f.entries()) != 1 {
		t.Fatalf("after a cancelled Load the cache has %q", f.entries())
	}
	f.must(s.Load(t.Context(), cmd))
	s.spec.Limits = f.spec.Limits
	f.must(s.Load(t.Context(), sandbox.Command{Args: []string{"missing"}}))
	f.fails(cmd, 0)
}
