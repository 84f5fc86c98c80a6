package filetool

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cordon-run/cordon/guest/wire"
)

// An emitter sends what follows a FileManage's reply.
type emitter func(wire.FileEvent) error

func (x *exchange) manage(req *wire.FileManage) (_ wire.FileReply, err error) {
	path := expandHome(req.Path)
	var events func(emitter) error
	switch req.Verb {
	case wire.Stat:
	case wire.List:
		if _, err = os.ReadDir(path); err == nil {
			events = func(emit emitter) error { return listBelow(path, max(req.Depth, 1), emit) }
		}
	case wire.MakeDir:
		err = makeDir(path)
	case wire.Move:
		if err = move(path, expandHome(req.To)); err == nil {
			path = expandHome(req.To)
		}
	case wire.Remove:
		events, err = func(emitter) error { return nil }, os.RemoveAll(path)
	case wire.Watch:
		events, err = watch(path, req.Recursive)
	default:
		err = errors.New("the worker has no such verb")
	}
	if err == nil && events == nil {
		var entry *wire.FileEntry
		entry, err = entryAt(path)
		events = func(emit emitter) error { return emit(wire.FileEvent{Entry: entry}) }
	}
	if err != nil {
		return wire.FileReply{}, fmt.Errorf("cannot %s %s: %w", strings.ReplaceAll(string(req.Verb), "make_dir", "make"), path, cause(err))
	}
	x.follow = func(out io.Writer) error {
		lines := bufio.NewWriter(out)
		encoder := json.NewEncoder(lines)
		return errors.Join(events(func(e wire.FileEvent) error {
			if err := encoder.Encode(e); err != nil || e.Change == "" {
				return err
			}
			return lines.Flush()
		}), lines.Flush())
	}
	return wire.FileReply{}, nil
}

// listBelow passes over what has gone or cannot be read, and follows no link below dir.
func listBelow(dir string, depth int, emit emitter) error {
	names, _ := os.ReadDir(dir)
	for _, name := range names {
		entry, err := entryAt(join(dir, name.Name()))
		if err != nil || isStaging(name.Name()) {
			continue
		}
		if err = emit(wire.FileEvent{Entry: entry}); err == nil && entry.Mode.IsDir() && depth > 1 {
			err = listBelow(entry.Path, depth-1, emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func makeDir(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return syscall.EEXIST
	}
	return os.MkdirAll(path, 0o777)
}

func move(from, to string) error {
	if _, err := os.Lstat(from); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	// Unlike os.Rename, the system's replaces an empty folder.
	err := syscall.Rename(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	said, failure := exec.Command("mv", "-fT", "--", from, to).CombinedOutput()
	switch {
	case errors.Is(failure, exec.ErrNotFound) || errors.Is(failure, fs.ErrNotExist):
		return errors.New("it would have to be copied to another file system, and the image has no mv")
	case failure != nil:
		return fmt.Errorf("%.500s", strings.TrimSpace(string(said)))
	}
	return nil
}
