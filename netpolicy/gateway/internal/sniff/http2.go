package sniff

import (
	"bytes"
	"strings"

	"golang.org/x/net/http2/hpack"
)

const (
	frameHeader       = 9
	frameHeaders      = 1
	frameContinuation = 9
	flagEndHeaders    = 0x04
	flagPadded        = 0x08
	flagPriority      = 0x20
)

// A headerDecoder keeps the compression state of one connection, and the fields of one request.
type headerDecoder struct {
	*hpack.Decoder
	method, path string
	hosts        []string
}

func (d *headerDecoder) field(f hpack.HeaderField) {
	switch {
	case f.Name == ":method":
		d.method = f.Value
	case f.Name == ":path":
		d.path, _, _ = strings.Cut(f.Value, "?")
	case f.Name == ":authority" || strings.EqualFold(f.Name, "host"):
		d.hosts = append(d.hosts, f.Value)
	}
}

func (w *Watcher) preface(b []byte) (int, error) {
	if len(b) < len(preface) {
		return 0, nil
	}
	if !bytes.HasPrefix(b, []byte(preface)) {
		return 0, malformed("its HTTP/2 preface is wrong")
	}
	w.h2 = &headerDecoder{}
	w.h2.Decoder = hpack.NewDecoder(4096, w.h2.field)
	w.h2.SetAllowedMaxDynamicTableSize(MaxHead) // The server's settings are not seen.
	w.h2.SetMaxStringLength(MaxHead)
	w.next = (*Watcher).frame
	return len(preface), nil
}

// frame reads the header of one frame, or all the frames of one header block.
func (w *Watcher) frame(b []byte) (int, error) {
	var block []byte
	for n := 0; len(b)-n >= frameHeader; {
		size, kind, flags := int(b[n])<<16|int(b[n+1])<<8|int(b[n+2]), b[n+3], b[n+4]
		switch {
		case (kind == frameContinuation) != (n > 0):
			return 0, malformed("its HTTP/2 headers are out of order")
		case n == 0 && kind != frameHeaders:
			w.free = int64(size)
			return frameHeader, nil
		case n+frameHeader+size > MaxHead:
			return 0, errTooLong
		case n+frameHeader+size > len(b):
			return 0, nil
		}
		payload := b[n+frameHeader:][:size]
		if n == 0 {
			start, end := 0, size
			if flags&flagPadded != 0 {
				if start = 1; size > 0 {
					end -= int(payload[0])
				}
			}
			if flags&flagPriority != 0 {
				start += 5
			}
			if start > end {
				return 0, malformed("its HTTP/2 padding is too long")
			}
			payload = payload[start:end]
		}
		block, n = append(block, payload...), n+frameHeader+size
		if flags&flagEndHeaders != 0 {
			if err := w.headerBlock(block); err != nil {
				return 0, err
			}
			return n, nil
		}
	}
	return 0, nil
}

func (w *Watcher) headerBlock(block []byte) error {
	d := w.h2
	d.method, d.path, d.hosts = "", "", nil
	if _, err := d.Write(block); err != nil || d.Close() != nil || len(d.hosts) > 2 {
		return malformed("its HTTP/2 headers cannot be read")
	}
	for _, host := range d.hosts {
		if err := w.Check(Claim{HTTP2, host, d.method + " " + d.path}); err != nil {
			return err
		}
	}
	return nil
}
