package fileserver

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// A status is what the host says of a file.
type status struct{ unix.Statx_t }

// statAt never follows a link. With no name, it describes the descriptor.
func statAt(dir int, name string) (st status, err error) {
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH | unix.AT_NO_AUTOMOUNT
	err = unix.Statx(dir, name, flags, unix.STATX_BASIC_STATS|unix.STATX_BTIME|unix.STATX_MNT_ID, &st.Statx_t)
	return st, err
}

// An identity tells the host's files apart. The time of birth does so when an
// inode number is used again.
type identity struct {
	mount, device, inode uint64
	born                 int64
	kind                 uint16
}

func (st *status) identity() identity {
	id := identity{mount: st.Mnt_id, device: unix.Mkdev(st.Dev_major, st.Dev_minor), inode: st.Ino, kind: st.Mode & unix.S_IFMT}
	if st.Mask&unix.STATX_BTIME != 0 {
		id.born = nanoseconds(st.Btime)
	} else if id.kind == unix.S_IFLNK {
		id.born = nanoseconds(st.Mtime) // The guest keeps a link's target for good.
	}
	return id
}

// A version changes when a file's contents do.
type version struct {
	size         uint64
	mtime, ctime int64
}

func (st *status) version() version {
	return version{st.Size, nanoseconds(st.Mtime), nanoseconds(st.Ctime)}
}

func nanoseconds(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }

// procPath leads to a descriptor's file and no further, even if that is a
// symbolic link or has no name left.
func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func duplicate(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

func onOverlay(fd int) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(fd, &fs) != nil || fs.Type == unix.OVERLAYFS_SUPER_MAGIC
}
