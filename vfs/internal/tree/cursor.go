package tree

import (
	"errors"
	"io"
	"os"
	"strings"
)

// A Cursor reaches paths below a root. It keeps the folders of the last path
// open, so visiting paths in order costs about one open a folder.
type Cursor struct {
	root  *Dir
	path  string // of the last folder in open
	open  []*Dir
	names []string
}

// Cursor returns a cursor on d, which must outlive it.
func (d *Dir) Cursor() *Cursor { return &Cursor{root: d} }

// Close releases the cursor's descriptors. The cursor stays usable.
func (c *Cursor) Close() { c.keep(0) }

func (c *Cursor) keep(n int) {
	for _, d := range c.open[n:] {
		d.Close()
	}
	c.open, c.names, c.path = c.open[:n], c.names[:n], ""
}

func (c *Cursor) last() *Dir {
	if len(c.open) == 0 {
		return c.root
	}
	return c.open[len(c.open)-1]
}

// Dir opens a folder. The result is valid until the cursor's next use.
func (c *Cursor) Dir(path string) (*Dir, error) {
	if path == "" {
		return c.root, nil
	}
	if path == c.path {
		return c.last(), nil
	}
	depth := 0
	for name := range strings.SplitSeq(path, "/") {
		if depth == len(c.names) || c.names[depth] != name {
			c.keep(depth)
			sub, err := c.last().Sub(name)
			if err != nil {
				return nil, err
			}
			c.open, c.names = append(c.open, sub), append(c.names, name)
		}
		depth++
	}
	c.keep(depth)
	c.path = path
	return c.last(), nil
}

// Parent opens the folder of path, as Dir does, and gives the name in it.
func (c *Cursor) Parent(path string) (*Dir, string, error) {
	dir, name := Split(path)
	d, err := c.Dir(dir)
	return d, name, err
}

// Stat describes path. It is absent if any of its folders is.
func (c *Cursor) Stat(path string) (Info, error) {
	if path == "" && c.root != nil {
		return c.root.Info()
	}
	d, name, err := c.Parent(path)
	if Gone(err) {
		return Info{}, nil
	} else if err != nil {
		return Info{}, err
	}
	return d.Stat(name)
}

// File opens a regular file for reading.
func (c *Cursor) File(path string) (*os.File, Info, error) {
	d, name, err := c.Parent(path)
	if err != nil {
		return nil, Info{}, err
	}
	return d.File(name)
}

// Readlink gives the target of a link.
func (c *Cursor) Readlink(path string) (string, error) {
	d, name, err := c.Parent(path)
	if err != nil {
		return "", err
	}
	return d.Readlink(name)
}

// errTooLarge reports a file that is longer than its reader allows.
var errTooLarge = errors.New("the file is too large")

// ReadFile reads a regular file of at most limit bytes.
func (c *Cursor) ReadFile(path string, limit int64) ([]byte, error) {
	f, _, err := c.File(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(f, limit)
}

// ReadAll reads, from its start, an open regular file of at most limit bytes.
func ReadAll(f *os.File, limit int64) ([]byte, error) {
	info, err := Fstat(int(f.Fd()))
	switch {
	case err != nil:
		return nil, err
	case !info.IsRegular():
		return nil, ErrNotRegular
	case info.Size > limit:
		return nil, errTooLarge
	}
	data := make([]byte, info.Size)
	n, err := f.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}
