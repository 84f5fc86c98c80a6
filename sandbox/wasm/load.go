package wasm

import (
	"errors"
	"os"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

var errStale = errors.New("the worker cannot use the module's compiled code")

// load returns a worker that has the call's module, and sets its hash.
func (c *call) load(dir string, hash *link.Hash) (*worker, error) {
	fd, v, err := c.openModule(dir)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), c.name())
	defer file.Close()
	has := func(w *worker) bool { return w.loaded[*hash] }

	*hash = c.recall(v)
	if w := c.take(has); w != nil {
		return w, c.hold(w)
	}

	module, err := c.snapshot(file, v)
	if err != nil {
		return nil, err
	}
	defer module.Close()
	*hash = module.hash
	if w := c.take(has); w != nil {
		return w, c.hold(w)
	}

	if entry := c.cache.Open(module.hash); entry != nil {
		defer entry.Close()
		if w, err := c.loadInto(c.take(func(*worker) bool { return true }), module, entry); !errors.Is(err, errStale) {
			return w, err
		}
		c.drop(true)
		c.cache.Remove(module.hash)
	}
	return c.loadInto(c.take(func(w *worker) bool { return !w.used }), module, nil)
}

// recall returns the hash of a file that has been read before, or else zero.
func (s *box) recall(v version) link.Hash {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hashes[v]
}

// snapshot is takeSnapshot, and remembers the hash.
func (s *box) snapshot(file *os.File, v version) (snapshot, error) {
	settled := v.settled()
	module, err := takeSnapshot(file)
	if err == nil && settled {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.hashes) >= maxHashes {
			clear(s.hashes)
		}
		s.hashes[v] = module.hash
	}
	return module, err
}

// hold makes a worker the one that is killed if the call ends early.
func (c *call) hold(w *worker) error {
	c.worker.Store(w)
	return c.ctx.Err()
}

// loadInto starts a worker if it is given none. Without an entry the worker
// compiles, and must not have had any other module: what it sends becomes the
// entry of this one alone, before any of its code has run.
func (c *call) loadInto(w *worker, module snapshot, entry *os.File) (_ *worker, err error) {
	started := w == nil
	if started {
		if w, err = c.launch(); err != nil {
			return nil, err
		}
	}
	if err = c.hold(w); err == nil && started {
		err = w.ready()
	}
	if err != nil {
		return nil, err
	}
	fds := []int{int(module.Fd())}
	if entry != nil {
		fds = append(fds, int(entry.Fd()))
	}
	w.used = true
	if err := w.conn.Send(&link.Load{Hash: module.hash, Compile: entry == nil}, fds...); err != nil {
		return nil, err
	}
	draft := c.cache.Draft()
	defer draft.Close()
	for {
		m, err := w.conn.Receive()
		if err != nil {
			return nil, err
		}
		if code, ok := m.(*link.Code); ok && entry == nil {
			draft.Add(code.Data)
			continue
		}
		done, ok := m.(*link.Done)
		if !ok {
			return nil, link.ErrProtocol
		} else if err := c.finished(w, done); err != nil {
			return nil, err
		} else if done.Stale {
			return nil, errStale
		}
		_ = draft.Commit(module.hash) // With a full or read-only store, it is compiled again next time.
		w.loaded[module.hash], w.loadedBytes = true, w.loadedBytes+module.size
		return w, nil
	}
}
