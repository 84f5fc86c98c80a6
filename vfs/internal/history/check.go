package history

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A content's name ends with a dot and its checksum.

var errDamaged = errors.New("its saved content is damaged")

func (s *Store) checksum(name string) (string, error) {
	f, _, err := s.dir.File(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%08x", sum.Sum32()), err
}

// Check reads each content that Restore would, and fails if one is not as it was stored.
// It removes that one, so that no later state comes to use it. upper may be nil.
func (s *Store) Check(upper *tree.Cursor, want *Entry, dir string) error {
	for name, e := range want.Children {
		path := tree.Join(dir, name)
		if err := s.Check(upper, e, path); err != nil {
			return err
		} else if !e.Info().IsRegular() {
			continue
		}
		if upper != nil {
			if now, err := upper.Stat(path); err == nil && s.stays(now, e) {
				continue
			}
		}
		sum, err := s.checksum(e.Data)
		if tree.Gone(err) || err == nil && !strings.HasSuffix(e.Data, "."+sum) {
			err = errors.Join(errDamaged, s.dir.RemoveAll(e.Data))
		}
		if err != nil {
			return tree.Fail(path, err)
		}
	}
	return nil
}
