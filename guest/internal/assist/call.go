package assist

import (
	"bytes"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A call is a rename or link that a process waits on.
type call struct {
	from, to operand
	flags    uint
	link     bool
}

// An operand is a path in another process's memory.
type operand struct {
	pid     int
	dirFD   int32
	address uint64
}

// legacyLink is link on x86-64. Other architectures have linkat alone.
const legacyLink = 86

// started tells the host's files from those written here. A file wrongly taken
// for the host's is merely copied.
var started = time.Now()

func decode(n *notification) call {
	pid, a := int(n.pid), n.args
	if !slices.Contains([]int32{unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_LINKAT}, n.nr) {
		return call{from: operand{pid, unix.AT_FDCWD, a[0]}, to: operand{pid, unix.AT_FDCWD, a[1]}, link: n.nr == legacyLink}
	}
	c := call{from: operand{pid, int32(a[0]), a[1]}, to: operand{pid, int32(a[2]), a[3]}, link: n.nr == unix.SYS_LINKAT}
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

// clonesHostObject spots git linking an object of the host's into a clone.
// Linking would copy the file up under a new inode number, which git takes for
// an attack. Refused, git copies it instead.
func (c call) clonesHostObject() bool {
	start, name := c.from.read()
	if !strings.Contains(name, "objects/") || strings.HasPrefix(path.Base(name), "tmp_") {
		return false
	}
	var st unix.Stat_t
	var fs unix.Statfs_t
	file := start + "/" + name
	program, _ := os.ReadFile("/proc/" + strconv.Itoa(c.from.pid) + "/comm") // It may have ended.
	return string(program) == "git\n" && unix.Lstat(file, &st) == nil && st.Ctim.Nano() < started.UnixNano() &&
		unix.Statfs(file, &fs) == nil && fs.Type == unix.OVERLAYFS_SUPER_MAGIC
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
	return asCaller(c.from.pid, func() unix.Errno { return move(from, to, c.flags, wanted) })
}
