package filetool

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

func (x *exchange) download(req *wire.FileDownload) (wire.FileReply, error) {
	path := expandHome(req.Path)
	f, info, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return wire.FileReply{}, cannot("read", path, err)
	}
	if req.MaxSize > 0 && info.Size() >= req.MaxSize {
		f.Close()
	} else {
		x.content = f
	}
	return wire.FileReply{Size: info.Size()}, nil
}

func upload(req *wire.FileUpload, chunks io.Reader) (wire.FileReply, error) {
	path := expandHome(req.Path)
	target, err := followLinks(path)
	if err != nil {
		return wire.FileReply{}, cannot("write", path, err)
	}
	if req.Abandon {
		for _, dir := range stagingFolders(target) {
			_ = os.Remove(dir + req.Staging) // At most one has it.
		}
		return wire.FileReply{}, nil
	}
	created, size, err := receive(target, req, chunks)
	if err != nil {
		return wire.FileReply{}, cannot("write", path, err)
	}
	if req.Labels != nil {
		if err := relabel(target, req.Labels); err != nil {
			return wire.FileReply{}, fmt.Errorf("%s was written, but its labels were not: %w", path, err)
		}
	}
	return written(path, created, size), nil
}

// receive is save for content that is too large to hold. It touches path, and
// makes its parents, only once all of that has come.
func receive(path string, req *wire.FileUpload, chunks io.Reader) (created bool, size int64, err error) {
	dir, name := filepath.Split(path)
	if name == "" {
		return false, 0, errNoName
	}
	old, info, err := openRegular(path, os.O_RDONLY)
	if err == nil {
		defer old.Close()
		err = unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK, unix.AT_EACCESS) // Opening it to write would copy it up.
	}
	if created = errors.Is(err, fs.ErrNotExist); err != nil && !created {
		return false, 0, err
	}
	mode := fs.FileMode(0o600)
	if created {
		if mode = 0o666; req.Executable {
			mode = 0o777
		}
	}
	tmp, err := stage(path, req.Staging, mode, created)
	if err != nil {
		return false, 0, err
	}
	defer os.Remove(tmp.Name()) //nolint:errcheck // It is gone if it was renamed.
	defer tmp.Close()
	if size, err = wire.ReadChunks(tmp, chunks); err != nil {
		return false, 0, err
	}
	if created {
		if err := os.MkdirAll(dir+".", 0o777); err != nil {
			return false, 0, err
		}
		return true, size, os.Rename(tmp.Name(), path)
	}
	if mode = info.Mode(); req.Executable {
		mode |= mode & 0o444 >> 2
	}
	if takeOwner(tmp, info) {
		if copyAttributes(old, tmp); tmp.Chmod(mode) == nil && os.Rename(tmp.Name(), path) == nil {
			return false, size, nil
		}
	}
	if err = copyOver(path, info.Size(), tmp, size); err == nil && mode != info.Mode() {
		err = os.Chmod(path, mode)
	}
	return false, size, err
}

// stagingFolders lists the folders above path, nearest first, and then /tmp.
func stagingFolders(path string) (dirs []string) {
	for dir := path; dir != "" && dir != "/"; {
		dir, _ = filepath.Split(strings.TrimRight(dir, "/"))
		dirs = append(dirs, dir)
	}
	return append(dirs, "/tmp/")
}

// stage makes a file in the nearest folder above path that exists. A file that
// is there already can be written even if its folder cannot.
func stage(path, name string, mode fs.FileMode, isNew bool) (f *os.File, err error) {
	dirs := stagingFolders(path)
	open := func(dir string) (*os.File, error) {
		return os.OpenFile(dir+name, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	}
	for _, dir := range dirs[:len(dirs)-1] {
		if f, err = open(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil && !isNew {
		return open(dirs[len(dirs)-1])
	}
	return f, err
}

// copyOver changes a file in place. What needs new space is written first.
func copyOver(path string, oldSize int64, from *os.File, size int64) error {
	f, _, err := openRegular(path, os.O_WRONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	shared := min(oldSize, size)
	if _, err := io.Copy(io.NewOffsetWriter(f, shared), io.NewSectionReader(from, shared, size-shared)); err != nil {
		return errors.Join(err, f.Truncate(oldSize))
	}
	if _, err := io.Copy(f, io.NewSectionReader(from, 0, shared)); err != nil {
		return fmt.Errorf("%s, and the old content could not be put back", cause(err).Error())
	}
	return errors.Join(f.Truncate(size), f.Close())
}
