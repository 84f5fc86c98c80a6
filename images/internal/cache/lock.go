package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

var errBusy = errors.New("in use")

// Lock takes the lock file at path. If it has to wait, it first calls waiting, if that is set.
func Lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	for ctx.Err() == nil {
		if unlock, err := tryLock(path); !errors.Is(err, errBusy) {
			return unlock, err
		}
		if waiting != nil {
			waiting()
			waiting = nil
		}
		// A blocking flock could not be called off.
		select {
		case <-ctx.Done():
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil, context.Cause(ctx)
}

func tryLock(path string) (unlock func(), err error) {
	f, err := tryFlock(path, os.O_RDWR|os.O_CREATE, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	// Each holder removes the file, and may have done so since it was opened.
	held, _ := f.Stat()
	if named, err := os.Stat(path); err != nil || !os.SameFile(held, named) {
		unflock(f)
		return nil, errBusy
	}
	return func() {
		_ = os.Remove(path) // One that stays is taken over by the next holder.
		unflock(f)
	}, nil
}

func tryFlock(path string, flag, how int) (*os.File, error) {
	f, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB); err != nil {
		f.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, errBusy
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return f, nil
}

// unflock does not leave unlocking to Close: a child between fork and exec shares the lock.
func unflock(f *os.File) {
	_ = unix.Flock(int(f.Fd()), unix.LOCK_UN)
	f.Close()
}

// Replace writes a file whole or not at all. The caller holds a lock that covers it.
func Replace(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
