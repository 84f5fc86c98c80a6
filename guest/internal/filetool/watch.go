package filetool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

const watchedEvents = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO | unix.IN_ONLYDIR

// A watcher follows a folder with inotify.
type watcher struct {
	fd        int
	top       string
	recursive bool
	folders   map[int32]*watched
	emit      emitter
	// staged is the cookie of the last rename that took a staging file.
	staged uint32
}

type watched struct {
	// name leads to it from the top. holds tells a file that is replaced from a new one.
	name  string
	holds map[string]bool
}

// watch sees every change from its return on.
func watch(path string, recursive bool) (func(emitter) error, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	w := &watcher{fd: fd, top: path, recursive: recursive, folders: map[int32]*watched{}}
	return w.run, w.add("")
}

// add watches a folder. What a new one holds already came too soon to be seen, and is told of now.
func (w *watcher) add(name string) error {
	id, err := unix.InotifyAddWatch(w.fd, join(w.top, name), watchedEvents)
	switch {
	case errors.Is(err, unix.ENOSPC):
		return errors.New("it has more folders than the host's fs.inotify.max_user_watches allows")
	case err != nil && name != "":
		return nil // It has gone, or cannot be read.
	case err != nil:
		return err
	}
	folder := &watched{name, map[string]bool{}}
	w.folders[int32(id)] = folder
	entries, _ := os.ReadDir(join(w.top, name)) // Likewise.
	for _, e := range entries {
		if isStaging(e.Name()) {
			continue
		}
		if err = w.arrive(folder, e.Name(), e.IsDir()); err == nil && e.Type().IsRegular() {
			err = w.tell(wire.Written, join(name, e.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) arrive(in *watched, base string, isDir bool) error {
	name := join(in.name, base)
	in.holds[base] = true
	if err := w.tell(wire.Created, name); err != nil || !isDir || !w.recursive {
		return err
	}
	return w.add(name)
}

func (w *watcher) tell(change wire.Change, name string) error {
	if w.emit == nil {
		return nil
	}
	e := wire.FileEvent{Change: change, Name: name}
	if change != wire.Removed && change != wire.Renamed {
		e.Entry, _ = entryAt(join(w.top, name)) // It may have gone again.
	}
	return w.emit(e)
}

func (w *watcher) run(emit emitter) error {
	w.emit = emit
	err := emit(wire.FileEvent{Change: wire.Watching})
	for buf := make([]byte, 64<<10); err == nil && len(w.folders) > 0; {
		var n int
		if n, err = unix.Read(w.fd, buf); errors.Is(err, unix.EINTR) {
			err = nil
		}
		for rest := buf[:max(n, 0)]; len(rest) > 0 && err == nil; {
			field := func(i int) uint32 { return binary.NativeEndian.Uint32(rest[4*i:]) }
			end := unix.SizeofInotifyEvent + field(3)
			err = w.handle(int32(field(0)), field(1), field(2), strings.TrimRight(string(rest[unix.SizeofInotifyEvent:end]), "\x00"))
			rest = rest[end:]
		}
	}
	return err
}

func (w *watcher) handle(id int32, mask, cookie uint32, base string) error {
	folder := w.folders[id]
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		return fmt.Errorf("%s changed faster than could be told, so changes were lost", w.top)
	case mask&unix.IN_IGNORED != 0:
		delete(w.folders, id)
		return nil
	case isStaging(base) && mask&unix.IN_MOVED_FROM != 0:
		w.staged = cookie
		return nil
	case folder == nil || base == "" || isStaging(base):
		return nil
	}
	name, isDir := join(folder.name, base), mask&unix.IN_ISDIR != 0
	switch {
	case mask&unix.IN_MOVED_TO != 0 && cookie == w.staged:
		if !folder.holds[base] {
			if err := w.arrive(folder, base, false); err != nil {
				return err
			}
		}
		return w.tell(wire.Written, name)
	case mask&unix.IN_CREATE != 0 && folder.holds[base]:
		return nil // add has found it.
	case mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0:
		return w.arrive(folder, base, isDir)
	case mask&unix.IN_MODIFY != 0:
		return w.tell(wire.Written, name)
	case mask&unix.IN_ATTRIB != 0:
		return w.tell(wire.Chmodded, name)
	}
	if delete(folder.holds, base); mask&unix.IN_DELETE != 0 {
		return w.tell(wire.Removed, name)
	}
	for id, below := range w.folders {
		if isDir && strings.HasPrefix(below.name+"/", name+"/") {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(id)) // It may have gone.
			delete(w.folders, id)
		}
	}
	return w.tell(wire.Renamed, name)
}
