package spawn

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// confine lists what the child does, in order, before it turns to its program.
func (s *Spawner) confine(p *plan, c Command, status int) {
	for _, fd := range s.tasks {
		// "0" names the calling thread, which the kernel moves without a global lock.
		p.add("join a cgroup", unix.SYS_WRITE, uintptr(fd), p.text("0"), 1)
	}
	p.add("start a session", unix.SYS_SETSID)
	for to, from := range c.Stdio {
		p.add("set up standard files", unix.SYS_DUP3, uintptr(from), uintptr(to))
	}
	if c.Terminal {
		p.add("take the terminal", unix.SYS_IOCTL, 0, unix.TIOCSCTTY)
	}
	// Closed now, not at exec, so that no path below can lead through /proc/self/fd.
	p.add("keep the status socket", unix.SYS_DUP3, uintptr(status), statusFD, unix.O_CLOEXEC)
	p.add("close descriptors", unix.SYS_CLOSE_RANGE, statusFD+1, math.MaxInt32)
	p.limit(slices.Concat(s.workload.Rlimits, c.Rlimits))
	p.add("set the umask", unix.SYS_UMASK, uintptr(s.workload.Umask))
	s.pin(p)
	p.dropCapabilities(s.workload)
	p.add("set no_new_privs", unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	p.resetSignals()
	if s.Unassisted {
		p.add("load the seccomp filter", unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, address(p, Program(s.workload.Filter)))
	} else {
		p.filter(s.workload.Filter)
	}
}

func (p *plan) limit(rlimits []wire.Rlimit) {
	for _, r := range rlimits {
		p.add("set a resource limit", unix.SYS_PRLIMIT64, 0, uintptr(r.Resource), address(p, &unix.Rlimit{Cur: r.Soft, Max: r.Hard}))
	}
}

// exec lists what a confined child does to become its program.
func (p *plan) exec(c Command) {
	p.add("enter "+c.Dir, unix.SYS_CHDIR, p.text(c.Dir))
	env := p.texts(c.Env)
	p.add("exec", unix.SYS_EXECVE, p.text(c.Path), p.texts(c.Args), env).tolerate = unix.ENOEXEC
	// As shells do, take a file with no "#!" line for a script.
	p.add("exec", unix.SYS_EXECVE, p.text("/bin/sh"), p.texts(append([]string{"sh", c.Path}, c.Args[1:]...)), env)
}

func (s *Spawner) pin(p *plan) {
	if len(s.workload.CPUs) == 0 {
		return
	}
	set := new(unix.CPUSet)
	for _, cpu := range s.workload.CPUs {
		set.Set(cpu)
	}
	p.add("choose processors", unix.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(*set), address(p, set))
}

func (p *plan) dropCapabilities(w wire.Workload) {
	// The kernel refuses the first number past its last capability.
	const last = 63
	for c := range last + 1 {
		if uint64(w.Capabilities)&(1<<c) != 0 {
			continue
		}
		drop := p.add("empty the bounding set", unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, uintptr(c))
		drop.tolerate, drop.skipIfTolerated = unix.EINVAL, last-c
	}
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := &[2]unix.CapUserData{{Effective: w.Capabilities, Permitted: w.Capabilities}}
	if w.UID != 0 {
		sets[0].Inheritable = w.Capabilities // Only root keeps any across exec unasked.
	}
	p.add("drop capabilities", unix.SYS_CAPSET, address(p, header), address(p, sets))
	for c := range 32 {
		if sets[0].Inheritable&(1<<c) != 0 {
			p.add("keep a capability", unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, uintptr(c))
		}
	}
}

// filter loads the seccomp program and sends its listener to the agent. The
// kernel allows one listener to a process; if whatever runs Cordon has one
// already, the same program is loaded with its notifications let through.
func (p *plan) filter(program []byte) {
	const name = "load the seccomp filter"
	control := unix.UnixRights(0)
	data := unix.Iovec{Base: new(byte), Len: 1}
	message := &unix.Msghdr{Iov: &data, Iovlen: 1, Control: &control[0], Controllen: uint64(len(control))}
	load := p.add(name, unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, listenerFlags(), address(p, Program(program)))
	load.result = (*int32)(unsafe.Pointer(&control[unix.CmsgLen(0)]))
	load.tolerate, load.skipIfTolerated = unix.EBUSY, 1
	p.add("send the listener", unix.SYS_SENDMSG, statusFD, address(p, message)).skipIfDone = 1
	p.add(name, unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, address(p, Program(withoutNotifications(program))))
}

// listenerFlags keeps signals from interrupting a call that the agent has taken
// up, on kernels that can. Those fault on the missing program; others refuse the flag.
var listenerFlags = sync.OnceValue(func() uintptr {
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, 0); errno == unix.EFAULT {
		return flags
	}
	return unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
})

func withoutNotifications(program []byte) []byte {
	program = bytes.Clone(program)
	for in := range slices.Chunk(program, unix.SizeofSockFilter) {
		order := binary.NativeEndian
		if order.Uint16(in) == unix.BPF_RET|unix.BPF_K && order.Uint32(in[4:]) == unix.SECCOMP_RET_USER_NOTIF {
			order.PutUint32(in[4:], unix.SECCOMP_RET_ALLOW)
		}
	}
	return program
}

// A plan collects steps, and holds the memory that they point to in place.
type plan struct {
	steps  []step
	pinned runtime.Pinner
	err    error
}

func (p *plan) add(name string, trap uintptr, args ...uintptr) *step {
	s := step{name: name, trap: trap}
	copy(s.args[:], args)
	p.steps = append(p.steps, s)
	return &p.steps[len(p.steps)-1]
}

func address[T any](p *plan, v *T) uintptr {
	p.pinned.Pin(v)
	return uintptr(unsafe.Pointer(v))
}

func (p *plan) text(s string) uintptr {
	v, err := syscall.BytePtrFromString(s)
	if err != nil {
		p.err = err
		return 0
	}
	return address(p, v)
}

func (p *plan) texts(list []string) uintptr {
	v, err := syscall.SlicePtrFromStrings(list)
	if err != nil {
		p.err = err
		return 0
	}
	return address(p, &v[0])
}
