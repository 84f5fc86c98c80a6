package patch

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A file beyond these is written as a binary, which needs no memory.
const (
	maxTextBytes = 8 << 20
	maxTextLines = 250_000
)

var errChanged = errors.New("it changed while the patch was being written")

// A blob is one side of a changed file. nil is the empty side of a file that
// was added or deleted.
type blob struct {
	cursor *tree.Cursor
	path   string
	info   tree.Info
	sha256 bool

	// identify sets these.
	id     string
	lines  int
	hasNUL bool
}

func (b *blob) mode() string {
	switch {
	case b.info.IsLink():
		return "120000"
	case b.info.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

func (b *blob) size() int64 {
	if b == nil {
		return 0
	}
	return b.info.Size
}

func (b *blob) idOr(none string) string {
	if b == nil {
		return none
	}
	return b.id
}

func (b *blob) isText() bool {
	return b == nil || !b.hasNUL && b.info.Size <= maxTextBytes && b.lines <= maxTextLines
}

// identify reads the blob once, for its name in git and its kind.
func (b *blob) identify() error {
	if b == nil || b.id != "" {
		return nil
	}
	h := sha1.New()
	if b.sha256 {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00", b.info.Size)
	if err := b.copyTo(io.MultiWriter(h, (*survey)(b))); err != nil {
		return err
	}
	b.id = hex.EncodeToString(h.Sum(nil))
	return nil
}

// A survey notes in a blob what kind of content is written to it.
type survey blob

func (s *survey) Write(p []byte) (int, error) {
	s.lines += bytes.Count(p, []byte{'\n'})
	s.hasNUL = s.hasNUL || bytes.IndexByte(p, 0) >= 0
	return len(p), nil
}

// copyTo writes the content, and fails if it is not what the scan saw.
func (b *blob) copyTo(w io.Writer) error {
	if b == nil {
		return nil
	}
	if b.info.IsLink() {
		target, err := b.cursor.Readlink(b.path)
		if tree.Gone(err) || err == nil && int64(len(target)) != b.info.Size {
			return errChanged
		} else if err != nil {
			return err
		}
		_, err = io.WriteString(w, target)
		return err
	}
	f, _, err := b.cursor.File(b.path)
	if tree.Gone(err) {
		return errChanged
	} else if err != nil {
		return err
	}
	defer f.Close()
	if _, err := io.CopyN(w, f, b.info.Size); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	now, err := tree.Fstat(int(f.Fd()))
	if err == nil && now.Stamp() != b.info.Stamp() {
		return errChanged
	}
	return err
}
