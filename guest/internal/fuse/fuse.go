// Package fuse holds the part of the kernel's FUSE protocol that the file
// server and its relay speak. The names follow linux/fuse.h.
package fuse

import "unsafe"

// The protocol's version. Linux 5.15 knows all of it.
const (
	Major = 7
	Minor = 34
)

// Sizes, in bytes.
const (
	// MaxData is the most that one request reads or writes.
	MaxData = 1 << 20
	// MaxMessage bounds a request or a reply, with its header.
	MaxMessage = MaxData + 4096
	// Readahead is also read around each page that a program faults in.
	Readahead = 512 << 10

	InHeaderSize  = int(unsafe.Sizeof(InHeader{}))
	OutHeaderSize = int(unsafe.Sizeof(OutHeader{}))
)

// RootID is the node of the mount's root.
const RootID = 1

// Answered replaces the Unique of a request that the relay has answered
// already. The server carries it out and says nothing.
const Answered = 0

// XattrPrefix starts the name of every extended attribute that is served.
const XattrPrefix = "user."

// An Opcode is the kind of a request.
type Opcode uint32

// The requests that are told apart.
const (
	Lookup        Opcode = 1
	Forget        Opcode = 2
	Getattr       Opcode = 3
	Setattr       Opcode = 4
	Readlink      Opcode = 5
	Symlink       Opcode = 6
	Mknod         Opcode = 8
	Mkdir         Opcode = 9
	Unlink        Opcode = 10
	Rmdir         Opcode = 11
	Rename        Opcode = 12
	Link          Opcode = 13
	Open          Opcode = 14
	Read          Opcode = 15
	Write         Opcode = 16
	Statfs        Opcode = 17
	Release       Opcode = 18
	Setxattr      Opcode = 21
	Getxattr      Opcode = 22
	Listxattr     Opcode = 23
	Removexattr   Opcode = 24
	Init          Opcode = 26
	Opendir       Opcode = 27
	Releasedir    Opcode = 29
	Access        Opcode = 34
	Create        Opcode = 35
	Interrupt     Opcode = 36
	Ioctl         Opcode = 39
	BatchForget   Opcode = 42
	Fallocate     Opcode = 43
	Readdirplus   Opcode = 44
	Rename2       Opcode = 45
	Lseek         Opcode = 46
	CopyFileRange Opcode = 47
)

// Features, in InitIn and InitOut.
const (
	AsyncRead        = 1 << 0
	AtomicTrunc      = 1 << 3
	BigWrites        = 1 << 5
	AutoInvalData    = 1 << 12
	DoReaddirplus    = 1 << 13
	ParallelDirops   = 1 << 18
	MaxPages         = 1 << 22
	CacheSymlinks    = 1 << 23
	HandleKillprivV2 = 1 << 28
)

// The fields of a SetattrIn that count.
const (
	SetMode     = 1 << 0
	SetUID      = 1 << 1
	SetGID      = 1 << 2
	SetSize     = 1 << 3
	SetAtime    = 1 << 4
	SetMtime    = 1 << 5
	SetHandle   = 1 << 6
	SetAtimeNow = 1 << 7
	SetMtimeNow = 1 << 8
)

// Flags of an OpenOut.
const (
	KeepCache = 1 << 1
	CacheDir  = 1 << 3
)

// WriteCache marks a WriteIn that comes from a mapped page.
const WriteCache = 1 << 0

// NotifyInvalInode is the Error of a message that carries an InvalInodeOut.
const NotifyInvalInode = 2

// Bytes returns the memory of a message, which is its encoding.
func Bytes[T any](message *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(message)), unsafe.Sizeof(*message))
}
