// Package artifact keeps the files and the long output that calls produce, in a
// content-addressed store that several processes may share.
//
// A store is a folder:
//
//	format    the version of this layout
//	blobs/ID  one artifact; its modification time is when it was last stored
//	tmp/      artifacts being written, each locked by its writer
//	added     the size of each artifact stored since the last pruning
//	pruned    empty; its modification time is when the last pruning ended
//
// An artifact enters blobs by a rename, so a killed writer leaves at most a
// temporary file, which Prune removes.
package artifact

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	format = "cordon-artifacts 1\n"

	formatFile = "format"
	blobsDir   = "blobs"
	tmpDir     = "tmp"
	addedFile  = "added"
	prunedFile = "pruned"

	// idLen is 128 bits in hex. Untrusted code chooses the content, so a much
	// shorter prefix would let it compute two artifacts with one ID.
	idLen = 32
)

var (
	// errNotFound means that the store has no artifact with the given ID.
	errNotFound = errors.New("no such artifact")
	// ErrTooLarge means that the content was longer than the caller allowed.
	ErrTooLarge = errors.New("artifact is too large")
)

// Limits says what Prune keeps. A zero field takes its default: 7 days, 2 GiB
// and 10,000 artifacts.
type Limits struct {
	MaxAge   time.Duration
	MaxBytes int64
	MaxCount int
}

// A Blob describes a stored artifact.
type Blob struct {
	// ID is a prefix of SHA256, so equal content always has the same ID.
	ID     string
	SHA256 string
	Size   int64
}

// A Store is a folder of artifacts. It is safe for concurrent use.
type Store struct {
	dir      string
	limits   Limits
	verified atomic.Pointer[version]
}

// Open returns the store in dir. It does not touch the disk: the folder is made
// when something is first stored.
func Open(dir string, l Limits) *Store {
	return &Store{dir: dir, limits: Limits{
		MaxAge:   cmp.Or(l.MaxAge, 7*24*time.Hour),
		MaxBytes: cmp.Or(l.MaxBytes, 2<<30),
		MaxCount: cmp.Or(l.MaxCount, 10_000),
	}}
}

// Put stores what r holds. If that is more than limit bytes it stores nothing
// and returns ErrTooLarge.
func (s *Store) Put(r io.Reader, limit int64) (Blob, error) {
	w, err := s.Create()
	if err != nil {
		return Blob{}, err
	}
	defer w.Abort()
	n, err := io.Copy(w, io.LimitReader(r, min(limit, math.MaxInt64-1)+1))
	if err != nil {
		return Blob{}, err
	}
	if n > limit {
		return Blob{}, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
	}
	return w.Commit()
}

// Get opens an artifact for reading. The file stays readable if the artifact is
// pruned meanwhile.
func (s *Store) Get(id string) (*os.File, error) {
	if !validID(id) {
		return nil, fmt.Errorf("%w: %.80q is not an artifact ID, which is %d lower-case hex digits", errNotFound, id, idLen)
	}
	var f *os.File
	err := s.checkFormat()
	if err == nil {
		f, err = os.Open(s.path(blobsDir, id))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s may have expired; run the call that made it again", errNotFound, id)
	} else if err != nil {
		return nil, err
	}
	if err := s.verify(f, id); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// A version is one state of a blob's file.
type version struct {
	id            string
	size, changed int64
}

// verify reads a blob whole, unless it has just done so, as for the page before.
func (s *Store) verify(f *os.File, id string) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	now := version{id, info.Size(), info.ModTime().UnixNano()}
	if last := s.verified.Load(); last != nil && *last == now {
		return nil
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(f, 0, now.size)); err != nil {
		return err
	}
	if !strings.HasPrefix(hex.EncodeToString(sum.Sum(nil)), id) {
		return fmt.Errorf("the artifact %s is damaged; run the call that made it again", f.Name())
	}
	s.verified.Store(&now)
	return nil
}

func validID(id string) bool {
	return len(id) == idLen && strings.Trim(id, "0123456789abcdef") == ""
}

func (s *Store) path(names ...string) string {
	return filepath.Join(s.dir, filepath.Join(names...))
}

// checkFormat returns fs.ErrNotExist if the store has not been made yet.
func (s *Store) checkFormat() error {
	got, err := os.ReadFile(s.path(formatFile))
	if err != nil {
		return err
	}
	if string(got) != format {
		return fmt.Errorf("the artifact store %s has format %.40q and this Cordon reads %q: upgrade Cordon or remove the folder",
			s.dir, strings.TrimSpace(string(got)), strings.TrimSpace(format))
	}
	return nil
}

// prepare makes whatever part of the store is missing. It runs for every
// artifact, so that the folder may be deleted under a running process.
func (s *Store) prepare() error {
	err := s.checkFormat()
	fresh := errors.Is(err, fs.ErrNotExist)
	if err != nil && !fresh {
		return err
	}
	for _, name := range []string{blobsDir, tmpDir} {
		if err := os.MkdirAll(s.path(name), 0o700); err != nil {
			return err
		}
	}
	if !fresh {
		return nil
	}
	if err := os.Chmod(s.dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(s.path(tmpDir), "")
	if err != nil {
		return err
	}
	_, err = f.WriteString(format)
	// An empty format file, left by a power cut, would lock everyone out.
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), s.path(formatFile))
}

// withBlobs runs do under a lock on the blobs folder. Writers share the lock
// and Prune takes it alone, so it never removes what was just stored again.
func (s *Store) withBlobs(how int, do func() error) error {
	dir, err := os.Open(s.path(blobsDir))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := flock(dir, how); err != nil {
		return err
	}
	// Closing alone would leave the lock with any child that is between fork and exec.
	return errors.Join(do(), flock(dir, unix.LOCK_UN))
}

func flock(f *os.File, how int) error {
	for {
		if err := unix.Flock(int(f.Fd()), how); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("flock", err)
		}
	}
}
