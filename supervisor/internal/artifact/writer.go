package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"

	"golang.org/x/sys/unix"
)

// A Writer receives one artifact. It must end with Commit or Abort, and is not
// safe for concurrent use.
type Writer struct {
	store *Store
	file  *os.File // nil once ended
	hash  hash.Hash
	size  int64
	err   error // the first failure, or os.ErrClosed once ended
}

// Create starts an artifact.
func (s *Store) Create() (*Writer, error) {
	if err := s.prepare(); err != nil {
		return nil, fmt.Errorf("open the artifact store: %w", err)
	}
	f, err := os.CreateTemp(s.path(tmpDir), "")
	if err != nil {
		return nil, fmt.Errorf("start an artifact: %w", err)
	}
	w := &Writer{store: s, file: f, hash: sha256.New()}
	// The lock tells Prune that the writer is alive, however long it is silent.
	if err := flock(f, unix.LOCK_EX); err != nil {
		w.Abort()
		return nil, fmt.Errorf("start an artifact: %w", err)
	}
	return w, nil
}

// Write adds p to the artifact. After a failure, Commit fails too.
func (w *Writer) Write(p []byte) (int, error) {
	if w.err != nil {
		return 0, w.err
	}
	n, err := w.file.Write(p)
	w.hash.Write(p[:n])
	w.size += int64(n)
	w.err = err
	return n, err
}

// Commit stores what was written. Storing the same content again renews its age.
func (w *Writer) Commit() (Blob, error) {
	defer w.Abort()
	if w.err != nil {
		return Blob{}, w.err
	}
	sum := hex.EncodeToString(w.hash.Sum(nil))
	blob := Blob{ID: sum[:idLen], SHA256: sum, Size: w.size}
	err := w.store.withBlobs(unix.LOCK_SH, func() error {
		// The age counts from now, not from the last write.
		if err := unix.Utimes(w.file.Name(), nil); err != nil {
			return os.NewSyscallError("utimes", err)
		}
		if err := w.store.noteAdded(blob.Size); err != nil {
			return err
		}
		return os.Rename(w.file.Name(), w.store.path(blobsDir, blob.ID))
	})
	if err == nil {
		err = w.close()
	}
	if err != nil {
		return Blob{}, fmt.Errorf("store an artifact: %w", err)
	}
	return blob, nil
}

// Abort drops what was written. After Commit it does nothing.
func (w *Writer) Abort() {
	if w.file != nil {
		// Prune removes the file if this cannot.
		_ = os.Remove(w.file.Name())
		_ = w.close()
	}
}

func (w *Writer) close() error {
	err := w.file.Close()
	w.file, w.err = nil, os.ErrClosed
	return err
}
