package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// pendingFolder holds the records. It exists only while there is one, so that
// finding nothing to recover takes a single system call.
const pendingFolder = "pending"

// A StaleError lists the steps whose paths changed before any was carried out.
type StaleError struct{ Steps []Step }

func (e *StaleError) Error() string {
	return fmt.Sprintf("%d paths changed on the host meanwhile", len(e.Steps))
}

// Run records the steps in the journal folder dir, calls stage to make their
// Temp entries, and carries them out. If it returns an error, it changed
// nothing. Otherwise it gives one error for each step, nil if that was done.
func Run(dir string, roots []Root, steps []Step, stage func() error) ([]error, error) {
	r := &record{roots: roots, steps: steps}
	for i, root := range roots {
		info, err := root.Dir.Info()
		if err != nil {
			return nil, err
		}
		if now := tree.Lstat(root.Path); now.Ino != info.Ino || now.Dev != info.Dev {
			return nil, fmt.Errorf("%q was moved or replaced during the session", root.Path)
		}
		roots[i].ino = info.Ino
	}
	id := strconv.FormatUint(rand.Uint64(), 36)
	for i := range steps {
		if steps[i].Op == Put {
			steps[i].Temp = tempPrefix + id + "-" + strconv.Itoa(i)
		}
	}
	f, err := create(filepath.Join(dir, pendingFolder, id))
	if err != nil {
		return nil, fmt.Errorf("start the journal: %w", err)
	}
	defer f.Close()

	results, err := r.run(dir, f, stage)
	if err != nil || cmp.Or(results...) != nil {
		if left := cmp.Or(r.each(Step.unstage)...); left != nil && err != nil {
			err = errors.Join(err, fmt.Errorf("remove the staged copy of %w", left))
		}
	}
	// Should this fail, recovery finds every step done.
	_ = discard(f)
	return results, err
}

func (r *record) run(dir string, f *os.File, stage func() error) ([]error, error) {
	r.findShut()
	if err := r.write(f); err != nil {
		return nil, err
	}
	if err := stage(); err != nil {
		return nil, err
	}
	// One apply at a time from here, so that of two that collide one is refused whole.
	turn, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	if err := lock(turn, unix.LOCK_EX); err != nil {
		return nil, err
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	if _, err := f.WriteString(commitLine); err != nil {
		return nil, err
	}
	if err := f.Sync(); err != nil {
		return nil, err
	}
	return r.each(Step.run), nil
}

// check looks at every path again, since staging may have taken long.
func (r *record) check() error {
	var stale StaleError
	for i, err := range r.each(func(s Step, c *tree.Cursor) error {
		info, err := c.Stat(s.Path)
		if err == nil && !s.expects(info) {
			return errChanged
		}
		return tree.Fail(s.Path, err)
	}) {
		switch {
		case err == nil, r.replaces(i):
		case errors.Is(err, errChanged):
			stale.Steps = append(stale.Steps, r.steps[i])
		default:
			return err
		}
	}
	if len(stale.Steps) > 0 {
		return &stale
	}
	return nil
}

// create makes a record and locks it, which tells Recover that its writer lives.
func create(path string) (*os.File, error) {
	// Until it is locked, another process may tidy the file or its folder away.
	const tries = 100
	for range tries {
		var f *os.File
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil {
			f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := lock(f, unix.LOCK_EX); err != nil {
			return nil, errors.Join(err, discard(f), f.Close())
		}
		if tree.Lstat(path).Exists() {
			return f, nil
		}
		f.Close()
	}
	return nil, fmt.Errorf("%q keeps disappearing", path)
}

func lock(f *os.File, how int) error {
	for {
		if err := unix.Flock(int(f.Fd()), how); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// discard removes a record, and its folder if it was the last.
func discard(f *os.File) error {
	err := os.Remove(f.Name())
	_ = unix.Rmdir(filepath.Dir(f.Name()))
	return err
}
