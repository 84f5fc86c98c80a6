package link

import "encoding/binary"

// A Message lists its fields once, for both directions.
type Message interface {
	kind() byte
	fields(*codec)
}

func (*Setup) kind() byte   { return 1 }
func (*Load) kind() byte    { return 2 }
func (*Code) kind() byte    { return 3 }
func (*Run) kind() byte     { return 4 }
func (*Done) kind() byte    { return 5 }
func (*Output) kind() byte  { return 6 }
func (*Input) kind() byte   { return 7 }
func (*Request) kind() byte { return 8 }
func (*Reply) kind() byte   { return 9 }

func blank(kind byte) Message {
	switch kind {
	case 1:
		return new(Setup)
	case 2:
		return new(Load)
	case 3:
		return new(Code)
	case 4:
		return new(Run)
	case 5:
		return new(Done)
	case 6:
		return new(Output)
	case 7:
		return new(Input)
	case 8:
		return new(Request)
	case 9:
		return new(Reply)
	}
	return nil
}

func (m *Setup) fields(c *codec) {
	numbers(c, &m.Version, &m.UID, &m.GID)
	numbers(c, &m.Memory, &m.FileSize)
}

func (m *Load) fields(c *codec) {
	c.hash(&m.Hash)
	c.flag(&m.Compile)
}

func (m *Code) fields(c *codec) { c.bytes(&m.Data) }

func (m *Run) fields(c *codec) {
	c.hash(&m.Hash)
	list(c, &m.Args, c.text)
	list(c, &m.Env, c.text)
	list(c, &m.Roots, c.text)
	c.text(&m.Dir)
	numbers(c, &m.MaxFileSize)
}

func (m *Done) fields(c *codec) {
	numbers(c, &m.Status)
	numbers(c, &m.Signal)
	c.text(&m.Complaint)
	c.flag(&m.Stale)
	c.flag(&m.OutOfMemory)
	numbers(c, &m.CPU)
	numbers(c, &m.PeakMemory)
}

func (m *Output) fields(c *codec) {
	c.flag(&m.Stderr)
	c.bytes(&m.Data)
}

func (m *Input) fields(c *codec) {
	numbers(c, &m.Max)
	numbers(c, &m.Wait)
}

func (m *Request) fields(c *codec) {
	numbers(c, &m.Op)
	c.text(&m.Path)
	c.text(&m.Other)
	numbers(c, &m.Flags)
	numbers(c, &m.Atime, &m.Mtime)
}

func (m *Reply) fields(c *codec) {
	numbers(c, &m.Errno)
	numbers(c, &m.Info.Dev, &m.Info.Ino, &m.Info.Links)
	numbers(c, &m.Info.Mode)
	numbers(c, &m.Info.Size, &m.Info.Atime, &m.Info.Mtime, &m.Info.Ctime)
	c.text(&m.Path)
	c.bytes(&m.Data)
	list(c, &m.Entries, func(e *Entry) {
		c.text(&e.Name)
		numbers(c, &e.Ino)
		numbers(c, &e.Type)
	})
}

// A codec appends to buf or, if reading, consumes it.
type codec struct {
	buf          []byte
	reading, bad bool
}

func numbers[T ~int | ~int64 | ~uint8 | ~uint32 | ~uint64 | ~uintptr](c *codec, all ...*T) {
	for _, n := range all {
		if !c.reading {
			c.buf = binary.AppendUvarint(c.buf, uint64(*n))
		} else if value, size := binary.Uvarint(c.buf); size > 0 {
			*n, c.buf = T(value), c.buf[size:]
		} else {
			c.bad = true
		}
	}
}

// count reads or writes a number of items, each of which takes a byte or more.
func (c *codec) count(n int) int {
	if numbers(c, &n); c.reading && (n < 0 || n > len(c.buf)) {
		c.bad = true
		return 0
	}
	return n
}

func (c *codec) flag(b *bool) {
	var n uint8
	if *b {
		n = 1
	}
	if numbers(c, &n); c.reading {
		*b = n != 0
	}
}

func (c *codec) bytes(b *[]byte) {
	if n := c.count(len(*b)); c.reading {
		*b, c.buf = c.buf[:n], c.buf[n:]
	} else {
		c.buf = append(c.buf, *b...)
	}
}

func (c *codec) text(s *string) {
	if n := c.count(len(*s)); c.reading {
		*s, c.buf = string(c.buf[:n]), c.buf[n:]
	} else {
		c.buf = append(c.buf, *s...)
	}
}

func (c *codec) hash(h *Hash) {
	b := h[:]
	if c.bytes(&b); c.reading {
		copy(h[:], b)
	}
}

func list[T any](c *codec, items *[]T, each func(*T)) {
	if n := c.count(len(*items)); c.reading {
		*items = make([]T, n)
	}
	for i := range *items {
		each(&(*items)[i])
	}
}
