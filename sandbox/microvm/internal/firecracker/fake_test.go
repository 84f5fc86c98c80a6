package firecracker

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cordon-run/cordon/sandbox/microvm/internal/vmm"
)

const (
	fakeMemoryMiB = 4
	noContent     = "HTTP/1.1 204 \r\n\r\n"
)

// A fake is a Confiner, and the one Firecracker that it starts.
type fake struct {
	t *testing.T
	// instead replaces the handling of a request, and returns the raw reply.
	instead map[string]func() string
	// guest serves a connection to the vsock socket.
	guest func(net.Conn)

	program vmm.Program
	dir     *os.File
	ended   chan struct{}
	end     sync.Once
	status  int
	swept   string

	mu       sync.Mutex
	requests []string
	bodies   map[string]map[string]any
	sockets  []io.Closer
}

func newFake(t *testing.T) *fake {
	return &fake{t: t, instead: map[string]func() string{}, bodies: map[string]map[string]any{}, ended: make(chan struct{})}
}

// config has a folder whose path is too long for a socket's address.
func config(t *testing.T) vmm.Config {
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", 120))
	must(t, os.Mkdir(dir, 0o700))
	return vmm.Config{Dir: dir, Kernel: "/k", Initramfs: "/i", Root: "/r", MemoryMiB: fakeMemoryMiB, CPUs: 2}
}

func (f *fake) start(ctx context.Context, c vmm.Config) (vmm.Machine, error) {
	d := &driver{Options: Options{Path: script(f.t, f.t.TempDir(), "firecracker", "echo Firecracker v1.16.1"), Confiner: f}}
	m, err := d.Start(ctx, c)
	if err == nil {
		f.t.Cleanup(func() { must(f.t, m.Close()) })
	}
	return m, err
}

func (f *fake) mustStart(c vmm.Config) vmm.Machine {
	f.t.Helper()
	m, err := f.start(f.t.Context(), c)
	must(f.t, err)
	return m
}

func (f *fake) Start(_ context.Context, p vmm.Program) (_ vmm.Process, err error) {
	f.program = p
	if f.dir, err = os.Open(p.Dir); err != nil {
		return nil, err
	}
	f.t.Cleanup(func() { f.dir.Close() })
	f.listen(p.Args[slices.Index(p.Args, "--api-sock")+1], f.serve)
	return f, nil
}

// host translates a path that the monitor writes to.
func (f *fake) host(path string) string {
	name, ok := strings.CutPrefix(path, vmm.WorkDir+"/")
	if !ok {
		f.t.Errorf("%s is outside the one folder that the monitor can write to", path)
	}
	return vmm.PathOf(f.dir) + "/" + name
}

func (f *fake) listen(path string, serve func(net.Conn)) {
	listener, err := net.Listen("unix", f.host(path))
	if err != nil {
		f.t.Error(err)
		return
	}
	f.own(listener)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			f.own(conn)
			serve(conn)
			_ = conn.Close()
		}
	}()
}

func (f *fake) own(socket io.Closer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sockets = append(f.sockets, socket)
}

func (f *fake) serve(conn net.Conn) {
	r, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	request := r.Method + " " + r.URL.Path
	body, _ := io.ReadAll(r.Body)
	values, err := validate(request, body)
	if err != nil || r.TransferEncoding != nil {
		f.t.Errorf("%s %s, encoded as %v: %v", request, body, r.TransferEncoding, err)
		return
	}
	f.mu.Lock()
	f.requests, f.bodies[request] = append(f.requests, request), values
	f.mu.Unlock()
	if instead := f.instead[request]; instead != nil {
		fmt.Fprint(conn, instead())
	} else {
		fmt.Fprint(conn, f.handle(request, values))
	}
}

func (f *fake) handle(request string, values map[string]any) string {
	var opens []any
	switch request {
	case "GET /version":
		return reply(200, `{"firecracker_version":"1.16.1"}`)
	case "PUT /boot-source":
		opens = []any{values["kernel_image_path"], values["initrd_path"]}
	case "PUT /drives/root":
		opens = []any{values["path_on_host"]}
	case "PUT /snapshot/load":
		opens = []any{values["snapshot_path"], values["mem_backend"].(map[string]any)["backend_path"]}
	case "PUT /vsock":
		f.listen(values["uds_path"].(string), f.guest)
	case "PUT /snapshot/create":
		f.write(values["snapshot_path"].(string), []byte("registers"))
		f.write(values["mem_file_path"].(string), fakeMemory())
	}
	for _, path := range opens {
		if path != nil && f.program.Files[path.(string)] == "" {
			f.t.Errorf("%s names %s, which the monitor is not shown", request, path)
		}
	}
	return noContent
}

func (f *fake) write(path string, data []byte) {
	if err := os.WriteFile(f.host(path), data, 0o600); err != nil {
		f.t.Error(err)
	}
}

// fakeMemory has four pages in use, two of them on either side of a copy's chunk.
func fakeMemory() []byte {
	memory := make([]byte, fakeMemoryMiB<<20)
	copy(memory[1<<20-2:], "edge")
	memory[pageSize], memory[len(memory)-1] = 1, 2
	return memory
}

func reply(status int, body string) string {
	return fmt.Sprintf("HTTP/1.1 %d \r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
}

func (f *fake) exit(status int) {
	f.end.Do(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, socket := range f.sockets {
			socket.Close()
		}
		f.status = status
		close(f.ended)
	})
}

func (f *fake) seen() (requests []string, bodies map[string]map[string]any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests, f.bodies
}

func (f *fake) hasEnded() bool {
	select {
	case <-f.ended:
		return true
	default:
		return false
	}
}

func (f *fake) Sweep(dir string) error {
	f.swept = dir
	return nil
}

func (f *fake) Dir() string             { return f.program.Dir }
func (f *fake) Signal(s syscall.Signal) { f.exit(128 + int(s)) }
func (f *fake) Ended() <-chan struct{}  { return f.ended }

func (f *fake) Status() int {
	<-f.ended
	return f.status
}

func (f *fake) Close() error {
	f.Signal(syscall.SIGKILL)
	return nil
}

func script(t *testing.T, dir, name, body string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError also checks that the message is fit for a terminal.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("got %q, want %q in it", err, part)
		}
	}
	if len(err.Error()) > 5*maxQuote || strings.ContainsAny(err.Error(), "\x1b\r\n") {
		t.Errorf("the message is too long or has control characters: %q", err)
	}
}
