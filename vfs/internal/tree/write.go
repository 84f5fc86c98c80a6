package tree

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Create makes a new file in d that only its owner may use.
func (d *Dir) Create(name string) (*os.File, error) {
	var file int
	err := d.At(name, func(fd int) (err error) {
		file, err = unix.Openat(fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		return err
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(file), name), nil
}

// Mkdir makes a folder in d that only its owner may use.
func (d *Dir) Mkdir(name string) error {
	return d.At(name, func(fd int) error { return unix.Mkdirat(fd, name, 0o700) })
}

// Symlink makes a link in d with the mtime of like and, as root, its owner.
func (d *Dir) Symlink(name, target string, like Info) error {
	return d.At(name, func(fd int) error {
		if err := unix.Symlinkat(target, fd, name); err != nil {
			return err
		}
		if os.Geteuid() == 0 {
			if err := ownerErr(unix.Fchownat(fd, name, int(like.UID), int(like.GID), unix.AT_SYMLINK_NOFOLLOW)); err != nil {
				return err
			}
		}
		return unix.UtimesNanoAt(fd, name, times(like), unix.AT_SYMLINK_NOFOLLOW)
	})
}

// Dress gives an open file or folder the mode and mtime of like and, as root,
// its owner.
func Dress(fd int, like Info) error {
	if os.Geteuid() == 0 {
		if err := ownerErr(unix.Fchown(fd, int(like.UID), int(like.GID))); err != nil {
			return err
		}
	}
	if err := unix.Fchmod(fd, like.Mode&0o7777); err != nil {
		return err
	}
	return unix.UtimesNano(procPath(fd), times(like))
}

// ownerErr forgives an owner that cannot be had here: one outside the user
// namespace, or any on a file system without owners.
func ownerErr(err error) error {
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
		return nil
	}
	return err
}

func times(like Info) []unix.Timespec {
	return []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(like.Mtime)}
}

// CopyData gives the empty file dst the first size bytes of src. It shares
// blocks where the file system can, and keeps holes.
func CopyData(dst, src *os.File, size int64) error {
	if size == 0 || unix.IoctlFileClone(int(dst.Fd()), int(src.Fd())) == nil {
		return nil
	}
	var done int64
	for done < size {
		start, err := src.Seek(done, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || err == nil && start >= size {
			break
		}
		end := size
		if err != nil {
			start = done // The file system does not tell where its holes are.
		} else if hole, err := src.Seek(start, unix.SEEK_HOLE); err == nil && hole > start {
			end = min(hole, size)
		}
		for _, f := range []*os.File{src, dst} {
			if _, err := f.Seek(start, io.SeekStart); err != nil {
				return err
			}
		}
		// Between two files this is copy_file_range, where that works.
		if _, err := io.CopyN(dst, src, end-start); errors.Is(err, io.EOF) {
			return nil // src shrank.
		} else if err != nil {
			return err
		}
		done = end
	}
	if done < size {
		return dst.Truncate(size)
	}
	return nil
}
