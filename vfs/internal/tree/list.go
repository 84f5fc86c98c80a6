package tree

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// A Listed is what a folder's listing says of an entry.
type Listed struct {
	Name string
	Type uint32 // one of the S_IF constants
	Ino  uint64
}

// List gives the folder's entries in no order. It looks at each only on a file
// system whose listings have no types.
func (d *Dir) List() ([]Listed, error) {
	const lengthAt, typeAt, nameAt = 16, 18, 19 // in a linux_dirent64
	if _, err := unix.Seek(d.fd, 0, 0); err != nil {
		return nil, err
	}
	buf := listBuffers.Get().(*[8192]byte)
	defer listBuffers.Put(buf)
	var entries []Listed
	for len(entries) <= maxEntries {
		n, err := unix.Getdents(d.fd, buf[:])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.ENOENT), err == nil && n == 0:
			return entries, nil
		case err != nil:
			return nil, err
		}
		for rest := buf[:n]; len(rest) > 0; {
			record := rest[:binary.NativeEndian.Uint16(rest[lengthAt:])]
			rest = rest[len(record):]
			name, _, _ := bytes.Cut(record[nameAt:], []byte{0})
			e := Listed{string(name), uint32(record[typeAt]) << 12, binary.NativeEndian.Uint64(record)}
			if !validName(e.Name) {
				continue
			}
			if e.Type == 0 {
				info, err := d.Stat(e.Name)
				if err != nil {
					return nil, err
				}
				e.Type = info.Type()
			}
			entries = append(entries, e)
		}
	}
	return nil, errTooMany
}
