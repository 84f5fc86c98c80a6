package tree

import "golang.org/x/sys/unix"

// Info describes a folder entry. The zero value stands for one that is absent.
type Info struct {
	Mode         uint32 // type and permissions, as in st_mode
	Links        uint32
	UID, GID     uint32
	Dev, Ino     uint64
	Rdev         uint64
	Size         int64
	Allocated    int64 // bytes on disk
	Mtime, Ctime int64 // nanoseconds since 1970
}

//nolint:unconvert // The widths of these fields vary with the architecture.
func infoOf(st *unix.Stat_t) Info {
	return Info{
		Mode: st.Mode, Links: uint32(st.Nlink), UID: st.Uid, GID: st.Gid,
		Dev: uint64(st.Dev), Ino: st.Ino, Rdev: uint64(st.Rdev),
		Size: st.Size, Allocated: st.Blocks * 512,
		Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(),
	}
}

// Fstat describes an open descriptor.
func Fstat(fd int) (Info, error) {
	var st unix.Stat_t
	loans.RLock()
	defer loans.RUnlock()
	if err := unix.Fstat(fd, &st); err != nil {
		return Info{}, err
	}
	return infoOf(&st), nil
}

// Lstat describes a trusted path, and gives the zero Info if it cannot.
func Lstat(path string) Info {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return Info{}
	}
	return infoOf(&st)
}

// Exists reports whether there is an entry.
func (i Info) Exists() bool { return i.Mode != 0 }

// Type is one of the S_IF constants, or zero for an absent entry.
func (i Info) Type() uint32 { return i.Mode & unix.S_IFMT }

// IsDir reports whether the entry is a folder.
func (i Info) IsDir() bool { return i.Type() == unix.S_IFDIR }

// IsRegular reports whether the entry is a regular file.
func (i Info) IsRegular() bool { return i.Type() == unix.S_IFREG }

// IsLink reports whether the entry is a symbolic link.
func (i Info) IsLink() bool { return i.Type() == unix.S_IFLNK }

// IsFile reports whether the entry has content: a regular file or a link.
func (i Info) IsFile() bool { return i.IsRegular() || i.IsLink() }

// Perm gives the permissions without the set-id and sticky bits.
func (i Info) Perm() uint32 { return i.Mode & 0o777 }

// A Stamp differs between two looks at an entry if the entry changed between.
type Stamp struct {
	Mode  uint32
	Ino   uint64
	Size  int64
	Mtime int64
	Ctime int64
}

// Stamp identifies the entry's present state. That of a folder ignores what is
// in the folder.
func (i Info) Stamp() Stamp {
	if i.IsDir() {
		return Stamp{Mode: i.Mode, Ino: i.Ino}
	}
	s := Stamp{Mode: i.Mode, Ino: i.Ino, Size: i.Size, Mtime: i.Mtime, Ctime: i.Ctime}
	if i.Mode&unix.S_IRUSR == 0 {
		s.Ctime = 0 // Merely reading such a file takes a loan, which moves its ctime.
	}
	return s
}
