package mask

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

const (
	frameFinal   = 0x80
	frameControl = 0x08
	maxPiece     = 64 << 10
)

// WebSocket masks the messages that a server sends, across their fragments. It
// may fragment them otherwise, as RFC 6455 allows where no extension is in use.
func (s Set) WebSocket(conn io.Reader) io.Reader {
	r := bufio.NewReader(conn)
	message := stream{set: s}
	var first byte // Of the frame being read.
	var left uint64
	return &producer{produce: func([]byte) (_ []byte, err error) {
		if left == 0 {
			if first, left, err = readFrameHeader(r); err != nil {
				return nil, err
			}
		}
		piece := make([]byte, min(left, maxPiece))
		if _, err := io.ReadFull(r, piece); err != nil {
			return nil, err
		}
		left -= uint64(len(piece))
		if first&frameControl != 0 {
			return frame(first, []byte(s.String(string(piece)))), nil
		}
		start := first
		if left > 0 {
			start, first = first&^frameFinal, first&frameFinal
		}
		return frame(start, message.next(piece, start&frameFinal != 0)), nil
	}}
}

func readFrameHeader(r io.Reader) (first byte, size uint64, err error) {
	var b [8]byte
	if _, err := io.ReadFull(r, b[:2]); err != nil {
		return 0, 0, err
	}
	first, size = b[0], uint64(b[1])
	if first&0x70 != 0 || size > 127 || first&frameControl != 0 && size > 125 {
		return 0, 0, errors.New("a WebSocket frame cannot be read")
	}
	switch size {
	case 126:
		_, err = io.ReadFull(r, b[:2])
		size = uint64(binary.BigEndian.Uint16(b[:]))
	case 127:
		_, err = io.ReadFull(r, b[:])
		size = binary.BigEndian.Uint64(b[:])
	}
	return first, size, err
}

func frame(first byte, payload []byte) []byte {
	out := append(make([]byte, 0, len(payload)+10), first)
	switch n := len(payload); {
	case n < 126:
		out = append(out, byte(n))
	case n < 1<<16:
		out = binary.BigEndian.AppendUint16(append(out, 126), uint16(n))
	default:
		out = binary.BigEndian.AppendUint64(append(out, 127), uint64(n))
	}
	return append(out, payload...)
}
