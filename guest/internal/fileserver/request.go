package fileserver

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// A request is taken apart from the front. A part that is missing or invalid
// sets err, which must be checked before any part is acted on.
type request struct {
	fuse.InHeader
	rest []byte
	err  error
	// opensToWrite is set by an open that may copy a file up.
	opensToWrite bool
}

// peek returns the next request, which stays in the reader's buffer.
func peek(in *bufio.Reader) (r request, err error) {
	data, err := in.Peek(fuse.InHeaderSize)
	if err == nil {
		copy(fuse.Bytes(&r.InHeader), data)
		if r.Len < uint32(fuse.InHeaderSize) || r.Len > fuse.MaxMessage {
			return r, fmt.Errorf("its length is %d, not from %d to %d", r.Len, fuse.InHeaderSize, fuse.MaxMessage)
		}
		data, err = in.Peek(int(r.Len))
	}
	if errors.Is(err, io.EOF) && len(data) > 0 {
		return r, fmt.Errorf("%w after %d bytes", io.ErrUnexpectedEOF, len(data))
	} else if err != nil {
		return r, err
	}
	r.rest = data[fuse.InHeaderSize:]
	return r, nil
}

func take[T any](r *request) (part T) {
	into := fuse.Bytes(&part)
	copy(into, r.data(uint32(len(into))))
	return part
}

func (r *request) data(size uint32) []byte {
	if uint64(size) > uint64(len(r.rest)) {
		r.err = unix.EINVAL
		return nil
	}
	data := r.rest[:size]
	r.rest = r.rest[size:]
	return data
}

func (r *request) text() string {
	text, rest, terminated := bytes.Cut(r.rest, []byte{0})
	if !terminated {
		r.err = unix.EINVAL
	}
	r.rest = rest
	return string(text)
}

// name takes the name of an entry, which cannot lead out of its folder.
func (r *request) name() string {
	name := r.text()
	if name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
		r.err = unix.EINVAL
	} else if len(name) > unix.NAME_MAX {
		r.err = unix.ENAMETOOLONG
	}
	return name
}
