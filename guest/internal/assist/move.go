package assist

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// An entry is a name in an open folder.
type entry struct {
	dir  int
	name string
}

func renameEntry(from, to entry, flags uint) error {
	return unix.Renameat2(from.dir, from.name, to.dir, to.name, flags)
}

// rearranging is held while a folder's entries are in two places.
var rearranging sync.Mutex

// Wait returns when no folder is half moved.
func Wait() {
	rearranging.Lock()
	defer rearranging.Unlock()
}

// move renames a folder, lifting it into the upper layer first if it must.
func move(from, to entry, flags uint, wanted func() bool) unix.Errno {
	err := renameEntry(from, to, flags)
	if errors.Is(err, unix.EXDEV) && mountOf(from.dir) == mountOf(to.dir) {
		folders := []entry{from}
		if flags&unix.RENAME_EXCHANGE != 0 {
			folders = append(folders, to)
		}
		// The slow part changes nothing that shows, and may stop at any point.
		for _, folder := range folders {
			if copyUp(folder, wanted) != nil {
				return unix.EXDEV // What programs are readiest for.
			}
		}
		rearranging.Lock()
		defer rearranging.Unlock()
		for _, folder := range folders {
			if !wanted() || lift(folder) != nil {
				return unix.EXDEV
			}
		}
		err = renameEntry(from, to, flags)
	}
	var errno unix.Errno
	errors.As(err, &errno)
	return errno
}

// copyUp brings a file, or all that is in a folder, into the upper layer.
func copyUp(e entry, wanted func() bool) error {
	if !wanted() {
		return unix.EINTR
	}
	dir, err := openDir(e)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		// Setting the owner to what it is counts as a change.
		return unix.Fchownat(e.dir, e.name, -1, -1, unix.AT_SYMLINK_NOFOLLOW)
	} else if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for i := 0; err == nil && i < len(names); i++ {
		err = copyUp(entry{int(dir.Fd()), names[i]}, wanted)
	}
	return err
}

func mountOf(fd int) uint64 {
	var st unix.Statx_t
	_ = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &st) // The rename has the last word.
	return st.Mnt_id
}

var lifts uint64 // guarded by rearranging

// lift replaces a folder with an equal one that lies wholly in the upper
// layer: it moves the entries to a new folder and
// renames that over the emptied one. If it fails, the entries go back.
func lift(e entry) (err error) {
	old, err := openDir(e)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil
	} else if err != nil {
		return err
	}
	defer old.Close()
	oldFD := int(old.Fd())
	var st unix.Stat_t
	if err := unix.Fstat(oldFD, &st); err != nil {
		return err
	}
	names, err := old.Readdirnames(-1)
	if err != nil {
		return err
	}

	lifts++
	spare := entry{e.dir, ".cordon-rename-" + strconv.FormatUint(lifts, 10)}
	if err := unix.Mkdirat(spare.dir, spare.name, 0o700); err != nil {
		return err
	}
	fresh, err := openDir(spare)
	if err != nil {
		return errors.Join(err, unix.Unlinkat(spare.dir, spare.name, unix.AT_REMOVEDIR))
	}
	defer fresh.Close()
	freshFD := int(fresh.Fd())

	moved, kept := 0, freshFD
	defer func() {
		if err != nil {
			for _, name := range names[:moved] {
				err = errors.Join(err, moveChild(freshFD, oldFD, name))
			}
			err = errors.Join(err, unix.Unlinkat(spare.dir, spare.name, unix.AT_REMOVEDIR))
			kept = oldFD
		}
		// A folder that kept its contents is better than a failed rename.
		_ = unix.Fchown(kept, int(st.Uid), int(st.Gid))
		_ = unix.Fchmod(kept, st.Mode&0o7777)
		_ = unix.UtimesNanoAt(kept, ".", []unix.Timespec{st.Atim, st.Mtim}, 0)
	}()
	if err := unix.Fchmod(oldFD, st.Mode&0o7777|0o700); err != nil {
		return err
	}
	copyXattrs(oldFD, freshFD)
	for ; moved < len(names); moved++ {
		if err := moveChild(oldFD, freshFD, names[moved]); err != nil {
			return err
		}
	}
	return renameEntry(spare, e, 0)
}

func moveChild(fromDir, toDir int, name string) error {
	from, to := entry{fromDir, name}, entry{toDir, name}
	err := renameEntry(from, to, 0)
	if errors.Is(err, unix.EACCES) {
		// A folder changes parents only if it is writable.
		var st unix.Stat_t
		if unix.Fstatat(fromDir, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
			return err
		}
		dir, err := openDir(from)
		if err != nil {
			return err
		}
		err = unix.Fchmod(int(dir.Fd()), st.Mode&0o7777|0o200)
		dir.Close()
		if err != nil || st.Mode&0o200 != 0 {
			return unix.EACCES
		}
		now := to
		if err = moveChild(fromDir, toDir, name); err != nil {
			now = from
		}
		if dir, err := openDir(now); err == nil {
			_ = unix.Fchmod(int(dir.Fd()), st.Mode&0o7777) // It is ours: the first Fchmod worked.
			dir.Close()
		}
		return err
	}
	if errors.Is(err, unix.EXDEV) {
		if err = lift(from); err == nil {
			err = renameEntry(from, to, 0)
		}
	}
	return err
}

func openDir(e entry) (*os.File, error) {
	fd, err := unix.Openat(e.dir, e.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), e.name), nil
}

// copyXattrs carries over the attributes that the workload could have set.
func copyXattrs(from, to int) {
	if n, err := unix.Flistxattr(from, nil); err != nil || n == 0 {
		return
	}
	buf := make([]byte, 64<<10)
	n, err := unix.Flistxattr(from, buf)
	if err != nil {
		return
	}
	for name := range strings.SplitSeq(string(buf[:n]), "\x00") {
		if size, err := unix.Fgetxattr(from, name, buf); err == nil {
			_ = unix.Fsetxattr(to, name, buf[:size], 0) // Others, such as security labels, are refused.
		}
	}
}
