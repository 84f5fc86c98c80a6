package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/grafana/sobek"
)

// files holds the open files, by the numbers that JavaScript knows them by.
// Methods of the nil file that another number gives return fs.ErrInvalid.
type files struct {
	vm   *sobek.Runtime
	open map[int]*os.File
	next int
}

func newFiles(vm *sobek.Runtime) *files {
	return &files{vm: vm, open: map[int]*os.File{0: os.Stdin, 1: os.Stdout, 2: os.Stderr}, next: 3}
}

func (f *files) functions() functions {
	return functions{
		"open": f.openFile,
		"close": func(fd int) error {
			defer delete(f.open, fd)
			return f.open[fd].Close()
		},
		"read":  f.read,
		"write": f.write,
		"print": func(fd int, text string) (int, error) { return f.open[fd].WriteString(text) },
		"readAll": func(fd int) (sobek.ArrayBuffer, error) {
			data, err := io.ReadAll(f.open[fd])
			return f.vm.NewArrayBuffer(data), err
		},
		"fsync":     func(fd int) error { return f.open[fd].Sync() },
		"ftruncate": func(fd int, size int64) error { return f.open[fd].Truncate(size) },
		"fstat":     func(fd int) ([]float64, error) { return status(f.open[fd].Stat()) },
		"stat":      func(path string) ([]float64, error) { return status(os.Stat(path)) },
		"lstat":     func(path string) ([]float64, error) { return status(os.Lstat(path)) },
		"scandir":   scandir,
		"mkdir":     os.Mkdir,
		"mkdirAll":  os.MkdirAll,
		"rmdir":     syscall.Rmdir,
		"unlink":    syscall.Unlink,
		"rm":        os.RemoveAll,
		"rename":    syscall.Rename,
		"link":      os.Link,
		"symlink":   os.Symlink,
		"readlink":  os.Readlink,
		"realpath":  filepath.EvalSymlinks,
		"truncate":  os.Truncate,
		"utime": func(path string, accessed, modified int64) error {
			return os.Chtimes(path, time.UnixMilli(accessed), time.UnixMilli(modified))
		},
		"cwd":   os.Getwd,
		"chdir": os.Chdir,
		"errno": errno,
	}
}

// openFile takes flags such as "r", "w+" and "ax".
func (f *files) openFile(path, flags string, mode fs.FileMode) (int, error) {
	bits, ok := map[string]int{
		"r": os.O_RDONLY, "w": os.O_WRONLY | os.O_CREATE | os.O_TRUNC, "a": os.O_WRONLY | os.O_CREATE | os.O_APPEND,
	}[strings.Trim(flags, "xs+")]
	if !ok {
		return 0, syscall.EINVAL
	}
	if strings.Contains(flags, "+") {
		bits = bits&^os.O_WRONLY | os.O_RDWR
	}
	if strings.Contains(flags, "x") {
		bits |= os.O_EXCL
	}
	file, err := os.OpenFile(path, bits, mode)
	if err != nil {
		return 0, err
	}
	f.open[f.next] = file
	f.next++
	return f.next - 1, nil
}

// read and write use the file's own position if at is negative.
func (f *files) read(fd int, to []byte, at int64) (n int, err error) {
	if at < 0 {
		n, err = f.open[fd].Read(to)
	} else {
		n, err = f.open[fd].ReadAt(to, at)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (f *files) write(fd int, data []byte, at int64) (int, error) {
	if at < 0 {
		return f.open[fd].Write(data)
	}
	return f.open[fd].WriteAt(data, at)
}

// status returns the mode, the size, and the time of change in milliseconds.
func status(info fs.FileInfo, err error) ([]float64, error) {
	if err != nil {
		return nil, err
	}
	mode := unixType(info.Mode()) | int(info.Mode().Perm())
	return []float64{float64(mode), float64(info.Size()), float64(info.ModTime().UnixMicro()) / 1000}, nil
}

func unixType(mode fs.FileMode) int {
	return map[fs.FileMode]int{
		0: 0o100000, fs.ModeDir: 0o40000, fs.ModeSymlink: 0o120000, fs.ModeNamedPipe: 0o10000,
		fs.ModeSocket: 0o140000, fs.ModeDevice: 0o60000, fs.ModeDevice | fs.ModeCharDevice: 0o20000,
	}[mode.Type()]
}

// scandir returns a name and a type for each entry.
func scandir(path string) ([][2]any, error) {
	entries, err := os.ReadDir(path)
	pairs := make([][2]any, len(entries))
	for i, entry := range entries {
		pairs[i] = [2]any{entry.Name(), unixType(entry.Type())}
	}
	return pairs, err
}

// errno returns an error's code and its description, in Node's words.
func errno(err error) (code, description string) {
	number, ok := errors.AsType[syscall.Errno](err)
	if errors.Is(err, fs.ErrInvalid) {
		number = syscall.EBADF
	} else if !ok {
		return "EIO", err.Error()
	}
	switch number {
	case syscall.EEXIST:
		return "EEXIST", "file already exists"
	case syscall.EISDIR:
		return "EISDIR", "illegal operation on a directory"
	case syscall.EBADF:
		return "EBADF", "bad file descriptor"
	}
	code, ok = map[syscall.Errno]string{
		syscall.ENOENT: "ENOENT", syscall.EACCES: "EACCES", syscall.EPERM: "EPERM", syscall.ENOTDIR: "ENOTDIR",
		syscall.ENOTEMPTY: "ENOTEMPTY", syscall.EINVAL: "EINVAL", syscall.ELOOP: "ELOOP", syscall.EROFS: "EROFS",
		syscall.ENOSPC: "ENOSPC", syscall.EFBIG: "EFBIG", syscall.EXDEV: "EXDEV", syscall.EMFILE: "EMFILE",
		syscall.ENAMETOOLONG: "ENAMETOOLONG", syscall.EPIPE: "EPIPE", syscall.ENOSYS: "ENOSYS", syscall.EDQUOT: "EDQUOT",
	}[number]
	if !ok {
		code = "EIO"
	}
	return code, strings.ToLower(number.Error())
}
