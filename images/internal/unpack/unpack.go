// Package unpack flattens the layers of an OCI image into one folder.
//
// Layers are untrusted. Paths are resolved in a copy of the tree that is kept in
// memory, as in a chroot, and the kernel is never asked to follow a link. Only
// folders, files and links are made, with no set-id bit on a file and no extended
// attribute, so the folder gives nobody rights and means nothing special to an overlay.
package unpack

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	// errOutside means that an entry names something outside the image's root.
	errOutside = errors.New("points outside the image's root")
	// ErrTooLarge means that the layers pass Limits.Bytes.
	ErrTooLarge = errors.New("unpacks past the size limit")
	// ErrTooMany means that the layers pass Limits.Entries.
	ErrTooMany = errors.New("unpacks past the limit on entries")
)

// Limits bound all layers together, including what later ones delete.
type Limits struct{ Bytes, Entries int64 }

// A Tree is a folder that layers are applied to.
type Tree struct {
	// Owned says that files get the owners that the layers name.
	Owned bool

	fd     int
	root   *node
	limits Limits
	layer  int
	// content counts the holes of sparse files, and stream the headers and padding.
	content, stream, entries int64
	// open is the folder that openFD is for: an entry is mostly beside the last one.
	open   *node
	openFD int
	buffer []byte
}

// New makes the folder dir, in which nothing else may write until Close.
func New(dir string, limits Limits) (*Tree, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	fd, err := unix.Open(dir, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: dir, Err: err}
	}
	t := &Tree{fd: fd, root: newFolder(), limits: limits, buffer: make([]byte, 128<<10)}
	// Root in a user namespace with one id is an ordinary user.
	t.Owned = os.Geteuid() == 0 && unix.Fchown(fd, nobody, nobody) == nil && unix.Fchown(fd, 0, 0) == nil
	return t, nil
}

// Apply unpacks the next layer, a tar stream, which it reads to the end.
func (t *Tree) Apply(ctx context.Context, layer io.Reader) error {
	t.layer++
	layer = t.metered(ctx, layer, &t.stream)
	archive := tar.NewReader(layer)
	content := t.metered(ctx, archive, new(int64))
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, layer)
			return err
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return fmt.Errorf("read its tar archive: %w", err)
		}
		if err := t.entry(h, content); err != nil {
			return fmt.Errorf("%.200q: %w", h.Name, err)
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (t *Tree) metered(ctx context.Context, r io.Reader, total *int64) readerFunc {
	return func(p []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		n, err := r.Read(p)
		if *total += int64(n); *total > t.limits.Bytes {
			return 0, ErrTooLarge
		}
		return n, err
	}
}

func (t *Tree) count() error {
	if t.entries++; t.entries > t.limits.Entries {
		return ErrTooMany
	}
	return nil
}

func (t *Tree) entry(h *tar.Header, content io.Reader) error {
	if err := t.count(); err != nil || h.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	folder, name, err := split(h.Name)
	switch {
	case err != nil:
		return err
	case name == "." && h.Typeflag == tar.TypeDir:
		return nil // The root keeps the mode and owner that a sandbox needs.
	case name == ".":
		return errors.New("the root must be a folder")
	case strings.Contains("/"+folder, "/"+whiteoutPrefix):
		return nil // AUFS kept its own files in such folders.
	case strings.HasPrefix(name, whiteoutPrefix):
		return t.whiteout(folder, name)
	}
	parent, err := t.resolve(folder, making)
	if err != nil {
		return err
	}
	return t.create(parent, name, h, content)
}

// split cleans a path in a layer, and returns its folder and its last name.
func split(name string) (folder, base string, err error) {
	if len(name) > maxPath {
		return "", "", errLongPath
	}
	name = path.Clean(strings.TrimLeft(name, "/"))
	if name == ".." || strings.HasPrefix(name, "../") {
		return "", "", errOutside
	}
	folder, base = path.Split(name)
	return folder, base, nil
}

// Finish gives the folders their modes, owners and times, which would have got
// in the way until now. It returns the size of the files that are left.
func (t *Tree) Finish() (bytes int64, err error) {
	if bytes, err = t.finish(t.root); err != nil {
		return 0, err
	}
	return bytes, os.NewSyscallError("chmod", unix.Fchmod(t.fd, 0o755))
}

func (t *Tree) finish(folder *node) (bytes int64, err error) {
	for _, child := range folder.children {
		bytes += child.size
		if child.kind != kindFolder {
			continue
		}
		below, err := t.finish(child)
		if err == nil {
			err = t.setAttributes(child)
		}
		if err != nil {
			return 0, err
		}
		bytes += below
	}
	return bytes, nil
}

// Close leaves the folder as it is, finished or not.
func (t *Tree) Close() {
	t.closeFolder()
	unix.Close(t.fd)
}
