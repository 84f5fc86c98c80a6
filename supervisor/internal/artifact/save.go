package artifact

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// Save writes what r holds to the path rel below dir, making folders as needed.
// Untrusted code chose rel, so Save follows no symbolic link below dir. The
// file appears whole, by a rename: a link of either kind that had its name is
// replaced and not written to.
func Save(dir, rel string, r io.Reader, perm fs.FileMode) error {
	if err := save(dir, rel, r, perm); err != nil {
		return fmt.Errorf("save %q in %s: %w", rel, dir, err)
	}
	return nil
}

func save(dir, rel string, r io.Reader, perm fs.FileMode) error {
	if !filepath.IsLocal(rel) || filepath.Clean(rel) == "." {
		return errors.New("the name is not that of a file below the folder")
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	names := strings.Split(filepath.Clean(rel), "/")
	for _, name := range names[:len(names)-1] {
		next, err := enter(root, name)
		root.Close()
		if err != nil {
			return err
		}
		root = next
	}
	defer root.Close()
	return replace(root, names[len(names)-1], r, perm)
}

// enter opens the folder name in root, making it if need be. A Root follows
// links that stay inside it, so they are ruled out here.
func enter(root *os.Root, name string) (*os.Root, error) {
	if err := root.Mkdir(name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	seen, err := root.Lstat(name)
	switch {
	case err != nil:
		return nil, err
	case seen.Mode()&fs.ModeSymlink != 0:
		return nil, fmt.Errorf("%q is a symbolic link, which is not followed", name)
	case !seen.IsDir():
		return nil, fmt.Errorf("%q is not a folder", name)
	}
	next, err := root.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := next.Stat("."); err != nil || !os.SameFile(seen, opened) {
		next.Close()
		return nil, fmt.Errorf("%q changed while it was being opened", name)
	}
	return next, nil
}

func replace(root *os.Root, name string, r io.Reader, perm fs.FileMode) error {
	tmp := fmt.Sprintf(".cordon-%016x", rand.Uint64())
	f, err := root.OpenFile(tmp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, r)
	if err = errors.Join(err, f.Close()); err == nil {
		err = root.Rename(tmp, name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(tmp))
	}
	return nil
}
