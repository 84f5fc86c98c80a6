package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// RecordFile describes the session in a kept folder, which is none without it.
	RecordFile = "session.json"
	// gateFile is locked by whoever is about to try the folder's own lock, so that
	// a sweep is waited for and not taken for a holder.
	gateFile = "gate"
	// heldSuffix ends the name of a file in sessions/ that is there while a kept
	// folder is held, and so after its holder was killed. It lists the tiers used.
	heldSuffix = ".held"
)

var (
	// ErrNoSession marks an id that no kept folder has.
	ErrNoSession = errors.New("there is no such session")
	// ErrInUse marks a kept folder that is held.
	ErrInUse = errors.New("the session is open elsewhere")
)

// ErrLeft is for a Sweeper that lacks a tier, and leaves the work to one that has it.
var ErrLeft = errors.New("the sweep is left to another")

// A Sweeper removes what the sandboxes of a killed holder left outside dir.
// tiers lists theirs, if that is known.
type Sweeper func(dir string, tiers []string) error

func (h Home) kept() string          { return string(h) + "/kept" }
func (h Home) held(id string) string { return h.sessions() + "/" + id + heldSuffix }

// NewKept makes a folder that outlives its process once it has a RecordFile.
func (h Home) NewKept() (*Dir, error) {
	if err := os.MkdirAll(h.kept(), 0o700); err != nil {
		return nil, fmt.Errorf("make the session's folder: %w", err)
	}
	d, err := h.NewDir()
	if err != nil {
		return nil, err
	}
	path := h.kept() + "/" + d.ID
	// The mark comes first, as a sweep finds a kept folder only by that.
	d.home = h
	if err = d.Uses(""); err == nil {
		err = os.Rename(d.Path, path)
	}
	if err != nil {
		d.home = ""
		return nil, errors.Join(fmt.Errorf("make the session's folder: %w", err), d.Remove(), os.RemoveAll(h.held(d.ID)))
	}
	d.Path = path
	return d, nil
}

// Keep makes a folder from NewDir, which has a RecordFile, the kept one with this id, and lets go of it.
func (h Home) Keep(d *Dir, id string) error {
	if !isID(id) {
		return fmt.Errorf("%.80q is no session's id", id)
	}
	err := os.MkdirAll(h.kept(), 0o700)
	if err == nil {
		err = os.Rename(d.Path, h.kept()+"/"+id)
	}
	if err == nil {
		unlock(d.lock)
	}
	return err
}

// Uses notes a tier that is about to run a sandbox on the folder.
func (d *Dir) Uses(tier string) error {
	if d.home == "" || slices.Contains(d.tiers, tier) {
		return nil
	}
	f, err := os.OpenFile(d.home.held(d.ID), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(tier + "\n")
	if err = errors.Join(err, f.Close()); err == nil {
		d.tiers = append(d.tiers, tier)
	}
	return err
}

// Kept lists the ids of the kept folders, sorted.
func (h Home) Kept() ([]string, error) {
	entries, err := os.ReadDir(h.kept())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	var ids []string
	for _, e := range entries {
		if isID(e.Name()) && hasRecord(h.kept()+"/"+e.Name()) {
			ids = append(ids, e.Name())
		}
	}
	return ids, err
}

// KeptDir returns the path of a kept folder, without holding it.
func (h Home) KeptDir(id string) (string, error) {
	if dir := h.kept() + "/" + id; isID(id) && hasRecord(dir) {
		return dir, nil
	}
	return "", fmt.Errorf("%.80q: %w", id, ErrNoSession)
}

func hasRecord(dir string) bool { return unix.Access(dir+"/"+RecordFile, unix.F_OK) != unix.ENOENT }

func isID(id string) bool {
	return len(id) == idLength && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// Take holds a kept folder, after sweeping up for a holder that was killed. If
// that fails, it is left for the next to try again.
func (h Home) Take(id string, sweep Sweeper) (*Dir, error) {
	if _, err := h.KeptDir(id); err != nil {
		return nil, err
	}
	d, open, err := h.lockKept(id, unix.LOCK_EX)
	if err == nil {
		open()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%.80q: %w", id, ErrNoSession)
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil, fmt.Errorf("%q: %w", id, ErrInUse)
	case err != nil:
		return nil, fmt.Errorf("open the session %s: %w", id, err)
	}
	d.unswept = d.sweep(sweep) != nil
	if err := d.Uses(""); err != nil && !errors.Is(err, unix.ENOSPC) {
		d.Release(false)
		return nil, err
	}
	return d, nil
}

// lockKept locks a kept folder, and leaves its gate shut until open is called.
func (h Home) lockKept(id string, how int) (d *Dir, open func(), err error) {
	gate, err := unix.Open(h.kept()+"/"+id+"/"+gateFile, unix.O_RDONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(gate, how)
	}
	if err == nil {
		d, err = lock(h.kept(), id)
	}
	if err != nil {
		unlock(gate)
		return nil, nil, err
	}
	d.home = h
	return d, func() { unlock(gate) }, nil
}

// unlock does not leave it to closing, as a child that has yet to exec shares the lock.
func unlock(fd int) {
	_ = unix.Flock(fd, unix.LOCK_UN) // Closing comes to the same soon after.
	unix.Close(fd)
}

func (d *Dir) sweep(sweep Sweeper) error {
	tiers, err := os.ReadFile(d.home.held(d.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = sweep(d.Path, strings.Fields(string(tiers)))
	}
	if err != nil || !hasRecord(d.Path) { // It keeps its mark until it is removed.
		return err
	}
	return os.Remove(d.home.held(d.ID))
}

// Release lets go of a kept folder. Unless its sandboxes ended cleanly, it is swept later.
func (d *Dir) Release(clean bool) {
	if clean && !d.unswept {
		_ = os.Remove(d.home.held(d.ID)) // Left there, it only costs a sweep.
	}
	unlock(d.lock)
}

// Forget makes a kept folder no session's, ahead of Remove.
func (d *Dir) Forget() error {
	if d.home == "" {
		return nil
	}
	if err := unix.Unlink(d.Path + "/" + RecordFile); err != nil && err != unix.ENOENT {
		return fmt.Errorf("remove the session's record: %w", err)
	}
	return nil
}

// unkeep makes a kept folder an ordinary leftover in one step.
func (d *Dir) unkeep() error {
	path := d.home.sessions() + "/" + d.ID
	if err := os.Rename(d.Path, path); err != nil {
		return err
	}
	d.Path = path
	return os.RemoveAll(d.home.held(d.ID))
}

// sweepKept tidies up after the holder of a kept folder, if that has died.
func (h Home) sweepKept(id string, sweep Sweeper) error {
	if unix.Access(h.sessions()+"/"+id, unix.F_OK) == nil { // It is on its way in or out.
		return nil
	}
	d, open, err := h.lockKept(id, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(h.held(id))
	} else if err != nil {
		return nil
	}
	defer open()
	if err = d.sweep(sweep); err == nil && !hasRecord(d.Path) {
		return d.Remove() // It was never handed to anyone.
	}
	if unlock(d.lock); errors.Is(err, ErrLeft) {
		return nil
	}
	return err
}
