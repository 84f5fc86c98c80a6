package cache

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const manifestName = ".manifest.json"

// Notes are what an entry's maker has to say about it.
type Notes struct {
	KernelRelease string `json:"kernel_release,omitempty"`
	// From has the ids of the entries without which this one is of no use.
	From []string `json:"from,omitempty"`
}

// A Manifest describes a finished folder.
type Manifest struct {
	Notes
	Made  time.Time        `json:"made"`
	Files map[string]stamp `json:"files"`
}

// A stamp has no ctime, which linking the file into a jail would change.
type stamp struct {
	Size  int64  `json:"size"`
	Mtime int64  `json:"mtime"`
	Inode uint64 `json:"inode"`
}

func stampOf(path string) (stamp, error) {
	var st syscall.Stat_t
	err := syscall.Lstat(path, &st)
	return stamp{Size: st.Size, Mtime: st.Mtim.Nano(), Inode: st.Ino}, err
}

func (m Manifest) matches(dir string, byInode bool) bool {
	for name, want := range m.Files {
		got, err := stampOf(filepath.Join(dir, name))
		if !byInode {
			got.Inode = want.Inode
		}
		if err != nil || got != want {
			return false
		}
	}
	return true
}

// seal puts dir's files on disk, and then the manifest that vouches for them.
func seal(dir string, notes Notes, trees bool) (Manifest, error) {
	m := Manifest{Notes: notes, Made: time.Now(), Files: map[string]stamp{}}
	// In the past, so that a write shows however coarse the clock, and in whole
	// seconds, so that any archive keeps it.
	mtime := m.Made.Add(-2 * time.Second).Truncate(time.Second)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && trees && d.IsDir() && name != "." {
			return cmp.Or(flushAll(dir), fs.SkipDir)
		}
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		path := filepath.Join(dir, name)
		if err := errors.Join(os.Chtimes(path, mtime, mtime), flush(path)); err != nil {
			return err
		}
		m.Files[name], err = stampOf(path)
		return err
	})
	if err != nil {
		return m, err
	}
	data, err := json.Marshal(m)
	if err != nil {
		return m, err
	}
	return m, os.WriteFile(filepath.Join(dir, manifestName), data, 0o644)
}

func flush(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// flushAll flushes path's file system, which is far quicker than a flush for each file of a tree.
func flushAll(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(f.Fd())))
}

func readManifest(dir string) (m Manifest, err error) {
	data, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil {
		return m, err
	}
	err = json.Unmarshal(data, &m)
	return m, err
}

func removeManifest(dir string) error {
	if err := os.Remove(filepath.Join(dir, manifestName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
