// Package rename makes folders from the host renamable. An overlay mounted
// without privilege refuses that with EXDEV, which breaks git mv, os.rename
// and their like. The workload's filter therefore shows the agent each rename
// first. This is a convenience and no boundary: the agent acts with the
// workload's own rights, and lets the kernel handle whatever it is unsure of.
package rename

import (
	"bytes"
	"os"
	"path"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id     uint64
	pid, _ uint32
	nr     int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// Serve answers a filter's notifications until its last process has ended,
// and closes the listener.
func Serve(listener int) {
	// Hands the processor straight over and back. Kernels before 6.6 refuse.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	defer unix.Close(listener)
	for {
		// Receiving alone would block for ever on older kernels.
		events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(events, -1); err == unix.EINTR {
			continue
		} else if err != nil || events[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var n notification
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n) != 0 {
			continue // The caller was interrupted meanwhile.
		}
		if call := decode(&n); call.movesFolder() {
			go func() { respond(listener, n.id, call.run(func() bool { return waiting(listener, n.id) })) }()
		} else {
			respond(listener, n.id, errDeclined)
		}
	}
}

// errDeclined stands for "let the kernel make the call after all".
const errDeclined = unix.Errno(1 << 20)

func respond(listener int, id uint64, errno unix.Errno) {
	r := response{id: id, errno: -int32(errno)}
	if errno == errDeclined {
		r = response{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	}
	ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &r) // Fails only if the caller has gone.
}

func waiting(listener int, id uint64) bool {
	return ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0
}

func ioctl[T any](fd int, request uintptr, arg *T) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg)))
	return errno
}

// A call is a rename that a process waits on.
type call struct {
	from, to operand
	flags    uint
}

// An operand is a path in another process's memory.
type operand struct {
	pid     int
	dirFD   int32
	address uint64
}

func decode(n *notification) call {
	pid, a := int(n.pid), n.args
	if n.nr != unix.SYS_RENAMEAT && n.nr != unix.SYS_RENAMEAT2 {
		return call{from: operand{pid, unix.AT_FDCWD, a[0]}, to: operand{pid, unix.AT_FDCWD, a[1]}}
	}
	c := call{from: operand{pid, int32(a[0]), a[1]}, to: operand{pid, int32(a[2]), a[3]}}
	if n.nr == unix.SYS_RENAMEAT2 {
		c.flags = uint(uint32(a[4]))
	}
	return c
}

// read returns the folder that the path starts in, and the path.
func (o operand) read() (start, name string) {
	var buf [unix.PathMax]byte
	// The kernel reads whole pieces only, and the string may end at a page's end.
	page := uint64(os.Getpagesize())
	first := min(page-o.address%page, unix.PathMax)
	remote := []unix.RemoteIovec{
		{Base: uintptr(o.address), Len: int(first)},
		{Base: uintptr(o.address + first), Len: unix.PathMax - int(first)},
	}
	n, err := unix.ProcessVMReadv(o.pid, []unix.Iovec{{Base: &buf[0], Len: unix.PathMax}}, remote, 0)
	if err != nil {
		return "", ""
	}
	found, _, terminated := bytes.Cut(buf[:n], []byte{0})
	if !terminated {
		return "", ""
	}
	name = strings.TrimRight(string(found), "/")
	switch {
	case strings.HasPrefix(name, "/"):
		return "/", name
	case o.dirFD == unix.AT_FDCWD:
		return "/proc/" + strconv.Itoa(o.pid) + "/cwd", name
	}
	return "/proc/" + strconv.Itoa(o.pid) + "/fd/" + strconv.Itoa(int(o.dirFD)), name
}

// movesFolder is the quick test that most renames, being of files, stop at.
func (c call) movesFolder() bool {
	start, name := c.from.read()
	var st unix.Stat_t
	return name != "" && unix.Lstat(start+"/"+name, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR
}

// open finds the operand's folder if it is on an overlay. Links in /proc would
// lead to the agent's own descriptors, so they are not followed.
func (o operand) open() (entry, bool) {
	start, name := o.read()
	if name == "" {
		return entry{}, false
	}
	base, err := unix.Open(start, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return entry{}, false
	}
	defer unix.Close(base)
	dir, name := path.Split(name)
	fd, err := unix.Openat2(base, dir+".", &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
	if err != nil {
		return entry{}, false
	}
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil || fs.Type != unix.OVERLAYFS_SUPER_MAGIC {
		unix.Close(fd)
		return entry{}, false
	}
	return entry{fd, name}, true
}

// run makes the call on the process's behalf, for as long as it is wanted.
func (c call) run(wanted func() bool) unix.Errno {
	from, ok := c.from.open()
	if !ok {
		return errDeclined
	}
	defer unix.Close(from.dir)
	to, ok := c.to.open()
	if !ok {
		return errDeclined
	}
	defer unix.Close(to.dir)
	return move(from, to, c.flags, wanted)
}
