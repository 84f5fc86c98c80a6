package wire

import (
	"encoding/binary"
	"errors"
	"io"
)

// An upload's content follows its request as chunks, each after its length. An
// empty chunk ends it, so that input which merely stops is not taken for a whole file.

// errCutShort marks chunks that ended without the empty one.
var errCutShort = errors.New("the content was cut short")

// WriteChunks copies r to w as chunks.
func WriteChunks(w io.Writer, r io.Reader) error {
	buf := make([]byte, chunk)
	for {
		n, err := r.Read(buf[4:])
		if n > 0 {
			binary.BigEndian.PutUint32(buf, uint32(n))
			if _, err := w.Write(buf[:4+n]); err != nil {
				return err
			}
		}
		if err == io.EOF { //nolint:errorlint // A wrapped one is a failure.
			_, err = w.Write(make([]byte, 4))
			return err
		} else if err != nil {
			return err
		}
	}
}

// ReadChunks copies to w what WriteChunks wrote to r.
func ReadChunks(w io.Writer, r io.Reader) (total int64, err error) {
	buf := make([]byte, chunk)
	for {
		if _, err := io.ReadFull(r, buf[:4]); err != nil {
			return total, errCutShort
		}
		n := binary.BigEndian.Uint32(buf)
		if n == 0 {
			return total, nil
		} else if n > chunk {
			return total, ErrProtocol
		}
		if _, err := io.ReadFull(r, buf[:n]); err != nil {
			return total, errCutShort
		}
		if _, err := w.Write(buf[:n]); err != nil {
			return total, err
		}
		total += int64(n)
	}
}
