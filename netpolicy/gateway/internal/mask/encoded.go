package mask

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"
)

// Readable reports whether a body in a content coding can be masked.
func Readable(coding string) bool {
	switch strings.ToLower(strings.TrimSpace(coding)) {
	case "identity", "gzip", "x-gzip", "deflate":
		return true
	}
	return false
}

type compressor interface {
	io.WriteCloser
	Flush() error
}

// Compressed masks a body in gzip or deflate, and compresses it again. Its length changes.
func (s Set) Compressed(body io.Reader, deflate bool) io.Reader {
	var out bytes.Buffer
	var plain io.Reader
	var w compressor
	return &producer{produce: func(scratch []byte) ([]byte, error) {
		if plain == nil { // Not sooner, since the headers must not wait for the body.
			r, err := decompress(bufio.NewReader(body), deflate)
			if err != nil {
				return nil, err
			}
			if plain = s.Reader(r); deflate {
				w, _ = zlib.NewWriterLevel(&out, flate.BestSpeed) // The level is valid.
			} else {
				w, _ = gzip.NewWriterLevel(&out, flate.BestSpeed)
			}
		}
		out.Reset()
		n, err := plain.Read(scratch)
		_, _ = w.Write(scratch[:n]) // A buffer cannot fail.
		if err == io.EOF {
			_ = w.Close()
		} else {
			_ = w.Flush()
		}
		return out.Bytes(), err
	}}
}

func decompress(r *bufio.Reader, deflate bool) (io.Reader, error) {
	if !deflate {
		return gzip.NewReader(r)
	}
	start, err := r.Peek(2)
	if err != nil {
		return nil, err
	}
	if start[0]&0x0f != 8 || (int(start[0])<<8|int(start[1]))%31 != 0 { // Some servers leave out zlib's wrapping.
		return flate.NewReader(r), nil
	}
	return zlib.NewReader(r)
}
