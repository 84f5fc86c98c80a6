package layers

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/supervisor/policy"
)

// compared is how much of a file is looked at for changes. Loading refuses less.
const compared = 16 << 20

// A source is a policy file, and the last good policy that it held.
type source struct {
	path   string
	parse  func(path string) (policy.Policy, error)
	policy *policy.Policy
	// seen is the content when last looked at. Timestamps could miss a quick second save.
	seen    []byte
	missing bool
}

func (s *source) open(path string, optional bool, parse func(string) (policy.Policy, error)) (err error) {
	if path == "" {
		return nil
	}
	// A pipe can be read only once.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		p, err := parse(path)
		s.policy = &p
		return err
	}
	if s.path, err = filepath.Abs(path); err != nil {
		return err
	}
	s.parse = parse
	if s.saved(); optional && s.missing {
		// A link that leads nowhere was meant to be a policy.
		if _, err := os.Lstat(s.path); err != nil {
			return nil
		}
	}
	return s.load()
}

// saved reports whether the file differs from when it was last looked at.
func (s *source) saved() bool {
	if s.path == "" {
		return false
	}
	var content []byte
	file, err := os.OpenFile(s.path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err == nil {
		content, _ = io.ReadAll(io.LimitReader(file, compared)) // Loading reports what is wrong.
		file.Close()
	}
	missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
	same := missing == s.missing && bytes.Equal(content, s.seen)
	s.seen, s.missing = content, missing
	return !same
}

func (s *source) load() error {
	p, err := s.parse(s.path)
	if err == nil {
		s.policy = &p
	}
	return err
}
