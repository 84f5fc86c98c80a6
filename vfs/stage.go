package vfs

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/journal"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// fewFiles is how many files are flushed one by one. Beyond it, flushing their
// file system once is faster.
const fewFiles = 32

// stage writes the new content of the tasks under their steps' temporary names.
func stage(tasks []task, steps []journal.Step) error {
	var files int
	for _, t := range tasks {
		files += len(t.items)
	}
	s := stager{flushEach: files <= fewFiles, systems: map[uint64]*system{}}
	defer func() {
		for _, sys := range s.systems {
			unix.Close(sys.fd)
		}
	}()
	for _, t := range tasks {
		if step := steps[t.last]; step.Op == journal.Put {
			if err := s.task(t, step.Temp); err != nil {
				return err
			}
		}
	}
	for _, sys := range s.systems {
		if !s.flushEach {
			if err := unix.Syncfs(sys.fd); err != nil {
				return fmt.Errorf("flush the staged files: %w", err)
			}
		}
	}
	return nil
}

type stager struct {
	flushEach bool
	systems   map[uint64]*system // by device
}

// A system is a host file system that is being written to.
type system struct {
	fd   int
	room int64
}

// reserve refuses a task that would fill the file system of d. The quota does
// not rule that out: it counts a file with many links once.
func (s *stager) reserve(t task, d *tree.Dir, dev uint64) error {
	sys := s.systems[dev]
	if sys == nil {
		var st unix.Statfs_t
		if err := unix.Fstatfs(d.Fd(), &st); err != nil {
			return err
		}
		fd, err := unix.FcntlInt(uintptr(d.Fd()), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		sys = &system{fd: fd, room: math.MaxInt64}
		if st.Blocks > 0 {
			sys.room = spaceOf(&st).available
		}
		s.systems[dev] = sys
	}
	if sys.room -= bytesOf([]task{t}); sys.room < 0 {
		return unix.ENOSPC
	}
	return nil
}

func bytesOf(tasks []task) (size int64) {
	for _, t := range tasks {
		for _, it := range t.items {
			size += min(it.New.Size, it.New.Allocated)
		}
	}
	return size
}

// task stages one file or link, or a new folder with all that is in it.
func (s *stager) task(t task, temp string) error {
	top := t.items[0]
	dir, _ := tree.Split(top.Path)
	host := t.plan.host
	d, err := host.Dir(dir)
	if err != nil {
		return tree.Fail(dir, err)
	}
	folder, err := d.Info()
	if err == nil {
		err = s.reserve(t, d, folder.Dev)
	}
	if err != nil {
		return tree.Fail(top.Path, err)
	}
	owner := cmp.Or(top.Old, folder)
	staged := func(it item) string { return tree.Join(dir, temp) + it.Path[len(top.Path):] }
	like := func(it item) tree.Info {
		info := tree.Info{Mode: it.New.Perm(), UID: owner.UID, GID: owner.GID, Mtime: it.New.Mtime}
		if it.New.IsDir() {
			info.Mode |= folder.Mode & unix.S_ISGID // As mkdir on the host would have it.
		}
		return info
	}
	for _, it := range t.items {
		d, name, err := host.Parent(staged(it))
		if err == nil {
			err = s.entry(d, name, t.plan.upper, it, like(it))
		}
		if tree.Gone(err) {
			err = fmt.Errorf("it changed while it was being copied: %w", err)
		}
		if err != nil {
			return tree.Fail(it.Path, err)
		}
	}
	// Folders come last: filling them needs their permissions and moves their mtimes.
	for _, it := range slices.Backward(t.items) {
		if it.New.IsDir() {
			d, err := host.Dir(staged(it))
			if err == nil {
				err = tree.Dress(d.Fd(), like(it))
			}
			if err != nil {
				return tree.Fail(it.Path, err)
			}
		}
	}
	return nil
}

func (s *stager) entry(d *tree.Dir, name string, upper *tree.Cursor, it item, like tree.Info) error {
	if it.New.IsDir() {
		return d.Mkdir(name)
	}
	if it.New.IsLink() {
		target, err := upper.Readlink(it.Path)
		if err != nil {
			return err
		}
		return d.Symlink(name, target, like)
	}
	src, info, err := upper.File(it.Path)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := d.Create(name)
	if err != nil {
		return err
	}
	if it.Data != nil {
		_, err = dst.Write(it.Data)
	} else {
		err = tree.CopyData(dst, src, info.Size)
	}
	if err == nil && it.Old.IsRegular() {
		_ = dst.Chown(-1, int(like.GID)) // An ordinary user can keep only a group of their own.
	}
	if err == nil {
		err = tree.Dress(int(dst.Fd()), like)
	}
	if err == nil && s.flushEach {
		err = dst.Sync()
	}
	return errors.Join(err, dst.Close())
}
