package wire

import (
	"bytes"
	"encoding/binary"
)

// maxItems bounds a list, and with it what a short frame can make us allocate.
const maxItems = 1 << 18

// A codec writes a message's fields or reads them back, so that each message
// lists its fields once. Numbers are varints; strings and lists start with
// their length. JSON would not do: arguments and paths are bytes, not text.
type codec struct {
	buf      []byte
	decoding bool
	bad      bool
}

type integer interface {
	~int | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

func number[T integer](c *codec, v *T) {
	if !c.decoding {
		c.buf = binary.AppendUvarint(c.buf, uint64(*v))
		return
	}
	u, n := binary.Uvarint(c.buf)
	if n <= 0 || uint64(T(u)) != u {
		c.fail()
		return
	}
	*v, c.buf = T(u), c.buf[n:]
}

func flag(c *codec, v *bool) {
	var n uint8
	if *v {
		n = 1
	}
	number(c, &n)
	if c.decoding {
		*v = n != 0
	}
}

// view decodes to a slice of the frame itself.
func view(c *codec, v *[]byte) {
	n := c.length(len(*v))
	if c.decoding {
		*v, c.buf = c.buf[:n:n], c.buf[n:]
	} else {
		c.buf = append(c.buf, *v...)
	}
}

func blob(c *codec, v *[]byte) {
	view(c, v)
	if c.decoding {
		*v = bytes.Clone(*v)
	}
}

func text(c *codec, v *string) {
	n := c.length(len(*v))
	if c.decoding {
		*v, c.buf = string(c.buf[:n]), c.buf[n:]
	} else {
		c.buf = append(c.buf, *v...)
	}
}

func list[T any](c *codec, v *[]T, item func(*codec, *T)) {
	n := c.length(len(*v))
	if c.decoding && n > maxItems {
		c.fail()
		return
	}
	if c.decoding && n > 0 {
		*v = make([]T, n)
	}
	for i := range *v {
		item(c, &(*v)[i])
	}
}

// length codes a count of things that take at least a byte each.
func (c *codec) length(n int) int {
	number(c, &n)
	if c.decoding && (c.bad || n < 0 || n > len(c.buf)) {
		c.fail()
		return 0
	}
	return n
}

func (c *codec) fail() { c.bad, c.buf = true, nil }
