package vfs

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/history"
	"github.com/cordon-run/cordon/vfs/internal/record"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// packKind is that of the record which lists a folder.
const packKind = "pack"

// A Depot keeps contents by their names, so that other machines can read them.
type Depot interface {
	// Put gives equal contents equal names, which may be any bytes. It may return before the content is safe.
	Put(ctx context.Context, content io.Reader) (name string, err error)
	// Flush returns once all that was put is safe.
	Flush(ctx context.Context) error
	Get(ctx context.Context, name string, into io.Writer) error
}

// Needs reports whether Reopen needs a path in Options.Dir.
func Needs(path string) bool {
	top, below, _ := strings.Cut(path, "/")
	return top == savedFolder || top == baseFolder || top == emptyFolder || strings.HasPrefix(top, "layer") && !strings.HasPrefix(below, "work/")
}

// A Packer puts one folder into a Depot, again and again. It reads only the files
// that have changed since the last time. It is not safe for concurrent use.
type Packer struct{ known history.Known }

// Pack returns the name of the folder as it is now, without the paths that skip chooses.
// What is written to it meanwhile may be caught half way.
func (p *Packer) Pack(ctx context.Context, dir string, skip func(path string) bool, to Depot) (name string, err error) {
	top, err := tree.Open(dir, tree.Always)
	if err != nil {
		return "", err
	}
	defer top.Close()
	store := history.Far(ctx, to, p.known, skip)
	root, err := store.Capture(top)
	if err != nil {
		return "", err
	}
	// The folder's own time changes with what is skipped.
	if root.Mtime = 0; os.Geteuid() != 0 {
		// They become the files of whoever unpacks them.
		for e := range root.All() {
			e.UID, e.GID = 0, 0
		}
	}
	name, err = to.Put(ctx, bytes.NewReader(record.Encode(packKind, func(c *record.Codec) { history.Field(c, &root) })))
	if err == nil {
		err = to.Flush(ctx)
	}
	if err != nil {
		return "", err
	}
	p.known = store.Met()
	return name, nil
}

// Unpack fills an empty folder with what was packed.
func (p *Packer) Unpack(ctx context.Context, dir, name string, from Depot) error {
	root, err := readPack(ctx, name, from)
	if err != nil {
		return err
	}
	top, err := tree.Open(dir, tree.Always)
	if err != nil {
		return err
	}
	defer top.Close()
	store := history.Far(ctx, from, nil, nil)
	if err := store.Restore(top, root, false); err != nil {
		return err
	}
	p.known = store.Met()
	return nil
}

// Packed lists the names of the contents that a pack needs, besides its own.
func Packed(ctx context.Context, name string, from Depot) ([]string, error) {
	root, err := readPack(ctx, name, from)
	if err != nil {
		return nil, err
	}
	return slices.Collect(maps.Keys(history.Used(nil, root))), nil
}

func readPack(ctx context.Context, name string, from Depot) (root *history.Entry, err error) {
	var data bytes.Buffer
	if err = from.Get(ctx, name, &data); err == nil {
		err = record.Decode(packKind, data.Bytes(), func(c *record.Codec) { history.Field(c, &root) })
	}
	if err != nil {
		return nil, fmt.Errorf("read the list of files: %w", err)
	}
	for e := range root.All() {
		for child := range e.Children {
			if child == "" || child == "." || child == ".." || strings.Contains(child, "/") {
				return nil, fmt.Errorf("the list of files has the name %.100q", child)
			}
		}
	}
	return root, nil
}
