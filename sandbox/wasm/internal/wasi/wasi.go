// Package wasi is WASI preview 1, for a worker that can open nothing itself: it
// asks Cordon for each path. wazero's own refuses "..", and has no error numbers
// for a full disk or another mount.
package wasi

import (
	"context"
	"crypto/rand"
	"runtime"
	"syscall"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// Name is the module that programs import from.
const Name = "wasi_snapshot_preview1"

// An Exit is the panic that ends a module.
type Exit struct {
	Code   uint32
	Signal syscall.Signal
}

func (Exit) Error() string { return "the module has ended" }

// A System serves one module at a time.
type System struct {
	Conn *link.Conn
	// Memory is the module's, and is kept up to date by its allocator.
	Memory Memory
	// Rest is called now and then, while no code of the module runs.
	Rest func()

	run   *link.Run
	files []*file
	calls uint
	// cpuBefore is what earlier work took.
	cpuBefore time.Duration
}

// Begin makes ready for a module.
func (s *System) Begin(run *link.Run) {
	s.run, s.cpuBefore = run, CPU()
	s.files = []*file{{kind: stdin}, {kind: stdout}, {kind: stderr}, {kind: folder, path: "/", preopen: "/"}, {kind: folder, path: run.Dir, preopen: "."}}
}

// End closes what the module left open.
func (s *System) End() {
	for fd := range s.files {
		_ = s.fdClose(args{uint64(fd)}) // Nobody is left to tell.
	}
	s.run, s.files = nil, nil
}

// args are a call's arguments, in the order of the specification.
type args []uint64

func (a args) u32(i int) uint32 { return uint32(a[i]) }

// A call takes an i32 for each "i" of its signature, and an i64 for each "I".
type call struct {
	name, signature string
	do              func(*System, args) syscall.Errno
}

var calls = []call{
	{"args_get", "ii", func(s *System, a args) syscall.Errno { return s.putStrings(s.run.Args, a) }},
	{"args_sizes_get", "ii", func(s *System, a args) syscall.Errno { return s.putSizes(s.run.Args, a) }},
	{"environ_get", "ii", func(s *System, a args) syscall.Errno { return s.putStrings(s.run.Env, a) }},
	{"environ_sizes_get", "ii", func(s *System, a args) syscall.Errno { return s.putSizes(s.run.Env, a) }},
	{"clock_res_get", "ii", (*System).clockResGet},
	{"clock_time_get", "iIi", (*System).clockTimeGet},
	{"fd_advise", "iIIi", (*System).fdAdvise},
	{"fd_allocate", "iII", (*System).fdAllocate},
	{"fd_close", "i", (*System).fdClose},
	{"fd_datasync", "i", (*System).fdSync},
	{"fd_fdstat_get", "ii", (*System).fdFdstatGet},
	{"fd_fdstat_set_flags", "ii", (*System).fdFdstatSetFlags},
	{"fd_fdstat_set_rights", "iII", always(syscall.ENOTSUP)},
	{"fd_filestat_get", "ii", (*System).fdFilestatGet},
	{"fd_filestat_set_size", "iI", (*System).fdFilestatSetSize},
	{"fd_filestat_set_times", "iIIi", (*System).fdFilestatSetTimes},
	{"fd_pread", "iiiIi", (*System).fdPread},
	{"fd_prestat_get", "ii", (*System).fdPrestatGet},
	{"fd_prestat_dir_name", "iii", (*System).fdPrestatDirName},
	{"fd_pwrite", "iiiIi", (*System).fdPwrite},
	{"fd_read", "iiii", (*System).fdRead},
	{"fd_readdir", "iiiIi", (*System).fdReaddir},
	{"fd_renumber", "ii", (*System).fdRenumber},
	{"fd_seek", "iIii", (*System).fdSeek},
	{"fd_sync", "i", (*System).fdSync},
	{"fd_tell", "ii", func(s *System, a args) syscall.Errno { return s.fdSeek(args{a[0], 0, 1, a[1]}) }},
	{"fd_write", "iiii", (*System).fdWrite},
	{"path_create_directory", "iii", onPath(link.Mkdir)},
	{"path_filestat_get", "iiiii", (*System).pathFilestatGet},
	{"path_filestat_set_times", "iiiiIIi", (*System).pathFilestatSetTimes},
	{"path_link", "iiiiiii", (*System).pathLink},
	{"path_open", "iiiiiIIii", (*System).pathOpen},
	{"path_readlink", "iiiiii", (*System).pathReadlink},
	{"path_remove_directory", "iii", onPath(link.Rmdir)},
	{"path_rename", "iiiiii", (*System).pathRename},
	{"path_symlink", "iiiii", (*System).pathSymlink},
	{"path_unlink_file", "iii", onPath(link.Unlink)},
	{"poll_oneoff", "iiii", (*System).pollOneoff},
	{"proc_exit", "i", func(_ *System, a args) syscall.Errno { panic(Exit{Code: a.u32(0)}) }},
	{"proc_raise", "i", always(syscall.ENOSYS)},
	{"random_get", "ii", (*System).randomGet},
	{"sched_yield", "", func(*System, args) syscall.Errno { runtime.Gosched(); return 0 }},
	{"sock_accept", "iii", always(syscall.ENOTSOCK)},
	{"sock_recv", "iiiiii", always(syscall.ENOTSOCK)},
	{"sock_send", "iiiii", always(syscall.ENOTSOCK)},
	{"sock_shutdown", "ii", always(syscall.ENOTSOCK)},
}

func always(errno syscall.Errno) func(*System, args) syscall.Errno {
	return func(*System, args) syscall.Errno { return errno }
}

// Instantiate offers the system's calls to a runtime's modules.
func (s *System) Instantiate(ctx context.Context, r wazero.Runtime) (api.Module, error) {
	host := r.NewHostModuleBuilder(Name)
	for _, c := range calls {
		var params []api.ValueType
		for _, letter := range c.signature {
			if params = append(params, api.ValueTypeI32); letter == 'I' {
				params[len(params)-1] = api.ValueTypeI64
			}
		}
		results := []api.ValueType{api.ValueTypeI32}
		if c.name == "proc_exit" {
			results = nil
		}
		host.NewFunctionBuilder().WithGoFunction(api.GoFunc(func(_ context.Context, stack []uint64) {
			if s.calls++; s.calls%64 == 0 {
				s.Rest()
			}
			stack[0] = number(c.do(s, stack))
		}), params, results).Export(c.name)
	}
	return host.Instantiate(ctx)
}

func (s *System) putSizes(list []string, a args) syscall.Errno {
	size := 0
	for _, text := range list {
		size += len(text) + 1
	}
	s.Memory.put32(a.u32(0), uint32(len(list)))
	s.Memory.put32(a.u32(1), uint32(size))
	return 0
}

func (s *System) putStrings(list []string, a args) syscall.Errno {
	at := a.u32(1)
	for i, text := range list {
		s.Memory.put32(a.u32(0)+4*uint32(i), at)
		to := s.Memory.at(at, uint64(len(text))+1)
		to[copy(to, text)] = 0
		at += uint32(len(to))
	}
	return 0
}

func (s *System) randomGet(a args) syscall.Errno {
	_, _ = rand.Read(s.Memory.at(a.u32(0), uint64(a.u32(1)))) // It never fails.
	return 0
}

// tell and ask end the module if Cordon has gone.
func (s *System) tell(m link.Message) {
	if s.Conn.Send(m) != nil {
		panic(Exit{Signal: syscall.SIGHUP})
	}
}

func (s *System) ask(m link.Message) *link.Reply {
	s.tell(m)
	answer, _ := s.Conn.Receive()
	reply, ok := answer.(*link.Reply)
	if !ok {
		panic(Exit{Signal: syscall.SIGHUP})
	}
	return reply
}
