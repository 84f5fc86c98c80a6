package git

import (
	"crypto/sha1" //nolint:gosec // It is git's checksum.
	"crypto/sha256"
	"encoding/binary"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

const flagAssumeValid = 0x8000

// Assume reads the index at path with its assume-unchanged marks as mark wants
// them, which is told each entry's path and present mark. It gives the new
// index and its bytes, or nil if there is none that it understands. The mark is
// one bit in place, so all else in the file stays valid.
func Assume(c *tree.Cursor, path string, mark func(path string, marked bool) bool) (*Index, []byte) {
	data, err := c.ReadFile(path, maxIndexBytes)
	if err != nil {
		return nil, nil
	}
	x, hashSize := &Index{parsed: true}, sha1.Size
	if !x.parse(data, hashSize) {
		if hashSize = sha256.Size; !x.parse(data, hashSize) {
			return nil, nil
		}
	}
	for i := range x.entries {
		e, field := &x.entries[i], data[x.flagsAt[i]:]
		if marked := e.flags&flagAssumeValid != 0; mark(e.path, marked) != marked {
			e.flags ^= flagAssumeValid
			binary.BigEndian.PutUint16(field, binary.BigEndian.Uint16(field)^flagAssumeValid)
		}
	}
	hash := sha256.New()
	if hashSize == sha1.Size {
		hash = sha1.New() //nolint:gosec // As above.
	}
	body := data[:len(data)-hashSize]
	hash.Write(body)
	return x, hash.Sum(body)
}
