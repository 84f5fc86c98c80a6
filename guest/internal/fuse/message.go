package fuse

// InHeader starts a request.
type InHeader struct {
	Len              uint32
	Opcode           Opcode
	Unique, Node     uint64
	UID, GID, PID, _ uint32
}

// OutHeader starts a reply, or a notification if Unique is 0.
type OutHeader struct {
	Len    uint32
	Error  int32
	Unique uint64
}

// InitIn offers features.
type InitIn struct {
	Major, Minor, MaxReadahead, Flags uint32
}

// InitOut chooses among them.
type InitOut struct {
	Major, Minor, MaxReadahead, Flags  uint32
	MaxBackground, CongestionThreshold uint16
	MaxWrite, TimeGran                 uint32
	MaxPages, _                        uint16
	_                                  [8]uint32
}

// Attr is what stat shows.
type Attr struct {
	Ino, Size, Blocks                       uint64
	Atime, Mtime, Ctime                     int64
	AtimeNsec, MtimeNsec, CtimeNsec         uint32
	Mode, Nlink, UID, GID, Rdev, Blksize, _ uint32
}

// EntryOut gives a name's node, which is 0 if the name is absent.
type EntryOut struct {
	Node, Generation              uint64
	EntryValid, AttrValid         uint64
	EntryValidNsec, AttrValidNsec uint32
	Attr                          Attr
}

// AttrOut answers Getattr and Setattr.
type AttrOut struct {
	Valid        uint64
	ValidNsec, _ uint32
	Attr         Attr
}

// ForgetIn takes back lookups.
type ForgetIn struct {
	Lookups uint64
}

// BatchForgetIn precedes Count of ForgetOne.
type BatchForgetIn struct {
	Count, _ uint32
}

// ForgetOne is a ForgetIn with its node.
type ForgetOne struct {
	Node, Lookups uint64
}

// SetattrIn changes the attributes that Valid names.
type SetattrIn struct {
	Valid, _                uint32
	Handle                  uint64
	Size                    int64
	_                       uint64
	Atime, Mtime, _         int64
	AtimeNsec, MtimeNsec, _ uint32
	Mode, _, UID, GID, _    uint32
}

// MknodIn precedes a name.
type MknodIn struct {
	Mode, Rdev, _, _ uint32
}

// MkdirIn precedes a name.
type MkdirIn struct {
	Mode, _ uint32
}

// RenameIn precedes the old name and the new.
type RenameIn struct {
	NewDir uint64
}

// Rename2In is a RenameIn with renameat2's flags.
type Rename2In struct {
	NewDir   uint64
	Flags, _ uint32
}

// LinkIn precedes the new name.
type LinkIn struct {
	OldNode uint64
}

// OpenIn holds open's flags.
type OpenIn struct {
	Flags, _ uint32
}

// CreateIn precedes a name.
type CreateIn struct {
	Flags, Mode, _, _ uint32
}

// OpenOut gives a handle.
type OpenOut struct {
	Handle   uint64
	Flags, _ uint32
}

// ReleaseIn closes a handle that was opened with Flags.
type ReleaseIn struct {
	Handle   uint64
	Flags, _ uint32
	_        uint64
}

// ReadIn asks for data or for a folder's entries.
type ReadIn struct {
	Handle  uint64
	Offset  int64
	Size, _ uint32
	_       [2]uint64
}

// WriteIn precedes the data. Flags are the open file's.
type WriteIn struct {
	Handle           uint64
	Offset           int64
	Size, WriteFlags uint32
	_                uint64
	Flags, _         uint32
}

// SizeOut tells how much was written, or how long an extended attribute is.
type SizeOut struct {
	Size, _ uint32
}

// StatfsOut is what statfs shows.
type StatfsOut struct {
	Blocks, Bfree, Bavail, Files, Ffree uint64
	Bsize, Namelen, Frsize              uint32
	_                                   [7]uint32
}

// SetxattrIn precedes a name and a value.
type SetxattrIn struct {
	Size, Flags uint32
}

// GetxattrIn asks for up to Size bytes, or with 0 for the length.
type GetxattrIn struct {
	Size, _ uint32
}

// AccessIn holds access's mode.
type AccessIn struct {
	Mask, _ uint32
}

// FallocateIn holds fallocate's arguments.
type FallocateIn struct {
	Handle         uint64
	Offset, Length int64
	Mode, _        uint32
}

// LseekIn looks for data or a hole.
type LseekIn struct {
	Handle    uint64
	Offset    int64
	Whence, _ uint32
}

// LseekOut says where it is.
type LseekOut struct {
	Offset int64
}

// CopyFileRangeIn holds copy_file_range's arguments.
type CopyFileRangeIn struct {
	From          uint64
	FromOffset    int64
	_, To         uint64
	ToOffset      int64
	Length, Flags uint64
}

// Direntplus precedes a name, which is padded to a multiple of 8 bytes.
type Direntplus struct {
	Entry         EntryOut
	Ino           uint64
	Next          int64
	Namelen, Type uint32
}

// InvalInodeOut expires a node's attributes, and unless Offset is negative its data.
type InvalInodeOut struct {
	Node           uint64
	Offset, Length int64
}
