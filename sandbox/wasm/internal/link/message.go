// Package link is the protocol between Cordon and a worker. Cordon sends Setup,
// and then any number of Load and Run. While a module runs, the worker asks and
// Cordon answers.
package link

import (
	"syscall"
	"time"
)

// Version changes with any message.
const Version = 1

// A Hash is the SHA-256 of a module.
type Hash [32]byte

// Setup comes with the tasks files of the cgroups to join. Done answers it.
type Setup struct {
	Version int
	// UID and GID, unless zero, are the ids to change to.
	UID, GID         int
	Memory, FileSize int64
}

// Load comes with a module and, if there is one, its entry in the cache. Done answers it.
type Load struct {
	Hash Hash
	// Compile lets the worker make a new entry, which it sends as Code.
	Compile bool
}

// Code is the next part of an entry.
type Code struct{ Data []byte }

// Run runs a loaded module. Done answers it.
type Run struct {
	Hash      Hash
	Args, Env []string
	Dir       string
	// Roots are the paths at which the module's file system begins.
	Roots       []string
	MaxFileSize int64
}

// Done ends a piece of work.
type Done struct {
	Status    int
	Signal    syscall.Signal
	Complaint string
	// Stale says that a Load cannot do without compiling.
	Stale       bool
	OutOfMemory bool
	// CPU is all that the worker has used since it started.
	CPU        time.Duration
	PeakMemory int64
}

// Output is not answered.
type Output struct {
	Stderr bool
	Data   []byte
}

// Input asks for at most Max bytes. The Reply is EAGAIN if neither a byte nor
// the end came within Wait, which is for ever if negative.
type Input struct {
	Max  int
	Wait time.Duration
}

// An Op is an operation on a path.
type Op uint8

// The operations. Each has the meaning of the system call.
const (
	Open Op = iota + 1
	Stat
	List
	Mkdir
	Rmdir
	Unlink
	Rename
	Link
	Symlink
	Readlink
	SetTimes
)

// A Request is answered by a Reply.
type Request struct {
	Op Op
	// Path is absolute. Other is the new name, or a symbolic link's target.
	Path, Other string
	// Flags are those of open. O_NOFOLLOW applies to Stat, Link and SetTimes too.
	Flags        int
	Atime, Mtime int64
}

// Keep stands for a time that is not to be set.
const Keep = -1 << 63

// A Reply to Open comes with a descriptor, unless the path is a folder.
type Reply struct {
	Errno syscall.Errno
	Info  Info
	// Path is what was opened, with no link in it, or a link's target.
	Path    string
	Data    []byte
	Entries []Entry
}

// Info describes a file. Times are in nanoseconds.
type Info struct {
	Dev, Ino, Links     uint64
	Mode                uint32
	Size                int64
	Atime, Mtime, Ctime int64
}

// Type returns one of the S_IF constants, or 0 for no file.
func (i Info) Type() uint32 { return i.Mode & syscall.S_IFMT }

// An Entry is a name in a folder.
type Entry struct {
	Name string
	Ino  uint64
	Type uint32
}
