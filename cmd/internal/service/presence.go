package service

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// frontMark ends the name of a file that a fleet's front keeps, for the commands on its machine to find it.
const frontMark = ".front"

// A presence shows other processes that this one lives: it keeps a file named
// after itself locked, beside its private socket.
type presence struct {
	id   string
	dir  *os.File
	lock *os.File
}

func announce(dir string, name func() string) (_ *presence, err error) {
	p := new(presence)
	if p.dir, err = os.Open(dir); err != nil {
		return nil, err
	}
	for {
		p.id = name()
		if p.lock, err = os.OpenFile(p.path(p.id), os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			err = unix.Flock(int(p.lock.Fd()), unix.LOCK_EX)
		}
		if err != nil {
			return nil, errors.Join(err, p.dir.Close())
		}
		// Another process may have swept it away before it was locked.
		if _, err := os.Stat(p.path(p.id)); err == nil {
			return p, nil
		}
		p.lock.Close()
	}
}

// NewID is for what needs a name that is unique, but no secret.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// path goes by way of the descriptor, since a socket's must be short.
func (p *presence) path(name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", p.dir.Fd(), name)
}

// file is the path of one that lasts as long as this process.
func (p *presence) file(suffix string) string { return p.dir.Name() + "/" + p.id + suffix }

// mirror is the path of a member's copy of its fleet's policy. Relative paths in that start at its folder.
func (p *presence) mirror(id string) string {
	return filepath.Join(p.dir.Name(), "..", "..", "fleet", "policy-"+id+".yaml")
}

func (p *presence) socket(id string) string { return p.path(id + ".sock") }

// alive removes the files of a process that is not.
func (p *presence) alive(id string) bool {
	f, err := os.Open(p.path(id))
	if err != nil {
		return !errors.Is(err, os.ErrNotExist)
	}
	defer f.Close()
	if unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil {
		return true
	}
	p.remove(id)
	return false
}

func (p *presence) remove(id string) {
	_, _ = os.Remove(p.mirror(id)), os.Remove(p.mirror(id)+".new") // Only a fleet's members have one.
	for _, suffix := range []string{".sock", ".db", ".audit", frontMark, ""} {
		_ = os.RemoveAll(p.path(id + suffix)) // A later sweep tries again.
	}
}

func (p *presence) sweep() error {
	names, err := p.dir.Readdirnames(0)
	for _, name := range names {
		if !strings.Contains(name, ".") {
			p.alive(name)
		}
	}
	return err
}

func (p *presence) withdraw() {
	p.remove(p.id)
	p.lock.Close()
	p.dir.Close()
}

// ListenPrivately opens the socket on which the user's other processes reach
// this one. Its folder lets no one else in. It returns a path that holds until Close.
func (s *Service) ListenPrivately() (_ net.Listener, path string, err error) {
	path = s.presence.socket(s.presence.id)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, "", fmt.Errorf("listen in %s: %w", s.dir, err)
	}
	if listener.SetUnlinkOnClose(false); s.IsFront() {
		if err := os.WriteFile(s.presence.file(frontMark), nil, 0o600); err != nil {
			return nil, "", errors.Join(err, listener.Close())
		}
	}
	return listener, path, nil
}

// FindFront returns the private socket of a fleet's front that runs with its state in a home, or
// nothing. The path holds for the rest of this process's life.
func FindFront(home string) (socket string) {
	path := filepath.Join(home, "server", "run")
	dir, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // There is then none.
	for _, name := range names {
		others := &presence{dir: dir}
		if id, marked := strings.CutSuffix(name, frontMark); marked && others.alive(id) {
			if fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
				return fmt.Sprintf("/proc/self/fd/%d/%s.sock", fd, id)
			}
		}
	}
	return ""
}

// Holder returns the path of the private socket of another process, if one holds the session.
func (s *Service) Holder(c Caller, ref string) (socket string, elsewhere bool) {
	holder, elsewhere := s.holderOf(c, ref)
	return s.presence.socket(holder), elsewhere
}

// holderOf first has a server take back a client's session that is open under another policy or other shares.
func (s *Service) holderOf(c Caller, ref string) (id string, elsewhere bool) {
	if _, here := s.atHand(c, ref); here {
		return "", false
	}
	record, err := s.find(c, ref, read)
	if err != nil || record.Holder == "" || record.Holder == s.presence.id {
		return "", false
	}
	if c.MayAct() == nil && !sameRecipe(record.Recipe, s.current(record.Recipe)) {
		s.logFailure("take a session back", s.suspendAt(record.Holder, record.ID))
		return "", false
	}
	return record.Holder, true
}

func (s *Service) suspendAt(holder, session string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	_, err := s.peer(holder, &User).Client().Suspend(ctx, session)
	return err
}

// ID names this process to SocketOf in another.
func (s *Service) ID() string { return s.presence.id }

// SocketOf returns the path of another process's private socket.
func (s *Service) SocketOf(id string) string { return s.presence.socket(id) }

// buryDead releases the sessions of the processes that have died.
func (s *Service) buryDead() error {
	holders, err := s.store.Holders()
	for _, holder := range holders {
		if holder != s.presence.id && !s.alive(holder) {
			err = errors.Join(err, s.store.Abandon(holder))
		}
	}
	return err
}
