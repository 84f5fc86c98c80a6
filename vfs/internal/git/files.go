package git

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// from places a path that may be relative. It leaves ".." for the kernel.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

func subfolders(dir string) []string {
	var dirs []string
	for _, name := range names(dir) {
		if path := dir + "/" + name; tree.Lstat(path).IsDir() {
			dirs = append(dirs, path)
		}
	}
	return dirs
}

// names lists a folder, which is empty if it cannot be read.
func names(dir string) []string {
	d, err := tree.Open(dir+"/.", tree.Never)
	if err != nil {
		return nil
	}
	defer d.Close()
	list, _ := d.Names()
	return list
}

// openFile opens a regular file, following links as git would.
func openFile(path string) (*os.File, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return nil, err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, tree.ErrNotRegular
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return tree.NewFile(fd, path)
}

func readFile(path string, limit int64) ([]byte, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return tree.ReadAll(f, limit)
}

// readLine reads a file that holds one path, and gives "" if there is none.
func readLine(path string) string {
	data, _ := readFile(path, 2*unix.PathMax)
	return strings.TrimRight(string(data), "\r\n")
}

// fold maps the names that a case-insensitive file system takes for one to
// the same string.
func fold(s string) string { return strings.ToLower(strings.ToUpper(s)) }
