package fleetcmd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/fleet"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
)

// stateDir is the private folder for what a member keeps of its own.
func stateDir() (dir string, err error) {
	err = cli.WithSupervisor(cli.TierOptions{}, func(sup *supervisor.Supervisor) error {
		dir = filepath.Join(sup.Home(), "server")
		return os.MkdirAll(dir, 0o700)
	})
	return dir, err
}

// keptOnce returns what a file holds, which it makes the first time.
func keptOnce(path string, first []byte) (string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		staged := path + "." + rand.Text()
		defer os.Remove(staged) //nolint:errcheck // It is tiny.
		if err = os.WriteFile(staged, append(first, '\n'), 0o600); err == nil {
			// Another process may be quicker.
			if err = os.Link(staged, path); err == nil || errors.Is(err, fs.ErrExist) {
				text, err = os.ReadFile(path)
			}
		}
	}
	if err == nil && len(text) < 2 {
		err = fmt.Errorf("%s is empty; remove it to have it made again", path)
	}
	return strings.TrimSpace(string(text)), err
}

// describe takes the host's name if there is no other.
func describe(dir, name string) (service.Member, error) {
	host, _ := os.Hostname() // The id tells members apart in any case.
	machine, err := keptOnce(filepath.Join(dir, "machine"), []byte(strings.ToLower(rand.Text())))
	return service.Member{Name: cmp.Or(name, host), Version: cli.Version(), Machine: machine}, err
}

// A seat is a worker's sole right to a folder of state. Its file names the last life that had it.
type seat struct{ file *os.File }

func takeSeat(dir string) (seat, error) {
	f, err := lockFile(filepath.Join(dir, "worker"), "worker")
	return seat{f}, err
}

func lockFile(path, holder string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		f.Close()
		return nil, fmt.Errorf("another %s has its state in %s; give each its own CORDON_HOME", holder, filepath.Dir(filepath.Dir(path)))
	}
	return f, nil
}

// succeed declares the last life dead. Its sandboxes have ended with it, so its sessions need not wait for a verdict.
// The node must be a member by now, or they would move away from their files.
func (s seat) succeed(ctx context.Context, node *fleet.Node, failure error) error {
	last, err := io.ReadAll(io.NewSectionReader(s.file, 0, 64))
	if err == nil && len(last) > 0 {
		err = node.Dismiss(ctx, string(last), failure)
	}
	if err == nil { // All ids have one length.
		_, err = s.file.WriteAt([]byte(node.ID()), 0)
	}
	return err
}
