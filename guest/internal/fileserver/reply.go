package fileserver

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fuse"
)

// A reply is built in place, after any notifications that go with it.
type reply struct {
	buf   []byte
	start int // of the message that is being built
}

func newReply() reply { return reply{buf: make([]byte, 0, fuse.MaxMessage)} }

func (r *reply) begin() { r.buf, r.start = r.buf[:fuse.OutHeaderSize], 0 }

func put[T any](r *reply, part T) { r.buf = append(r.buf, fuse.Bytes(&part)...) }

// fill adds what read returns, given room for size bytes.
func (r *reply) fill(size uint32, read func([]byte) (int, error)) error {
	if size > fuse.MaxData {
		return unix.EINVAL
	}
	end := len(r.buf)
	n, err := read(r.buf[end : end+int(size)])
	if err == nil {
		r.buf = r.buf[:end+n]
	}
	return err
}

// notify sends what was put so far as a notification, ahead of the reply.
func (r *reply) notify(code int32) {
	r.seal(code, 0)
	r.start = len(r.buf)
	put(r, fuse.OutHeader{})
}

func (r *reply) finish(unique uint64, err error) []byte {
	var errno unix.Errno
	if err != nil {
		// The kernel drops a reply with one of its internal codes, and the caller would hang.
		if !errors.As(err, &errno) || errno >= 512 {
			errno = unix.EIO
		}
		r.buf = r.buf[:r.start+fuse.OutHeaderSize]
	}
	r.seal(-int32(errno), unique)
	return r.buf
}

func (r *reply) seal(code int32, unique uint64) {
	copy(r.buf[r.start:], fuse.Bytes(&fuse.OutHeader{Len: uint32(len(r.buf) - r.start), Error: code, Unique: unique}))
}
