package history

import (
	"bytes"
	"context"
	"io"
	"maps"
	"os"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A Depot keeps contents away from this machine, under names that follow from them.
type Depot interface {
	Put(ctx context.Context, content io.Reader) (name string, err error)
	Get(ctx context.Context, name string, into io.Writer) error
}

// Known says which content files had, by their stamps.
type Known map[tree.Stamp]string

// Far returns a Store whose contents are in a depot. Capture leaves out the paths
// that skip chooses, and does not read the files that are known. It needs no Close.
func Far(ctx context.Context, depot Depot, known Known, skip func(path string) bool) *Store {
	s := &Store{ctx: ctx, depot: depot, skip: skip, known: Known{}, met: map[tree.Stamp]bool{}}
	maps.Copy(s.known, known)
	return s
}

// Met returns what is known of the files that this work has come across.
func (s *Store) Met() Known {
	met := maps.Clone(s.known)
	maps.DeleteFunc(met, func(stamp tree.Stamp, _ string) bool { return !s.met[stamp] })
	return met
}

func (s *Store) send(src *os.File, info tree.Info) (string, error) {
	stamp := info.Stamp()
	name, ok := s.known[stamp]
	if !ok {
		var err error
		if name, err = s.depot.Put(s.ctx, io.LimitReader(src, info.Size)); err != nil {
			return "", err
		}
	}
	s.learn(stamp, name)
	return name, nil
}

func (s *Store) fetch(dst *os.File, name string) error {
	w := &holey{file: dst}
	if err := s.depot.Get(s.ctx, name, w); err != nil {
		return err
	}
	return dst.Truncate(w.size)
}

// A holey leaves a hole for each write of nothing but zeros, so that a sparse file stays so.
type holey struct {
	file *os.File
	size int64
}

func (h *holey) Write(p []byte) (n int, err error) {
	if n = len(p); len(bytes.TrimLeft(p, "\x00")) > 0 {
		n, err = h.file.WriteAt(p, h.size)
	}
	h.size += int64(n)
	return n, err
}
