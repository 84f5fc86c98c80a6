// Package supervisor runs an agent's tool calls in sandboxes.
//
// A Supervisor opens Sessions. A Session has one workspace, and takes each call
// through the same steps: validate it, decide by policy, record that, place it
// in a tier, run it, bound its output, collect its artifacts and record its result.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/internal/artifact"
	"github.com/cordon-run/cordon/supervisor/internal/pool"
	"github.com/cordon-run/cordon/supervisor/internal/state"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// sweepWait is how long Close waits for leftovers to be removed. The next
// Supervisor carries on with the rest.
const sweepWait = 500 * time.Millisecond

// Config sets up a Supervisor.
type Config struct {
	// Home is the folder for Cordon's state. By default it is $CORDON_HOME, or
	// cordon under $XDG_STATE_HOME or ~/.local/state.
	Home string
	// Images is the folder for built images. By default it is $CORDON_IMAGES, or
	// images in Home.
	Images string
	// Backends are the tiers that a policy may name.
	Backends []sandbox.Backend
	// Pull, if set, puts an OCI image that a session needs into the folder images.
	Pull func(ctx context.Context, images, image string) error
	// PoolMemory is how many bytes may go to sandboxes that are started ahead of
	// need. With a pool, sessions are also torn down in the background. Zero is no pool.
	PoolMemory int64
}

// A Supervisor is safe for concurrent use, and so is its Home by several processes.
type Supervisor struct {
	home     state.Home
	images   string
	backends []sandbox.Backend
	fetch    func(ctx context.Context, image string) error
	store    *artifact.Store
	notes    []string
	swept    chan struct{}
	sweepErr error // set before swept is closed
	stored   atomic.Bool
	// maxPrinted is the output at which a command is taken for an endless printer.
	maxPrinted int64
	// ceiling is the path of the system's policy.
	ceiling string
	pool    *pool.Pool[*spare] // nil without a budget

	opening sync.Mutex
	log     *audit.Log // once it is open
	owed    arrears
}

// New returns a Supervisor. It finishes any apply that was killed half way, and
// removes what killed sessions left behind without waiting for that.
func New(c Config) (*Supervisor, error) {
	home, err := state.Open(cmp.Or(c.Home, os.Getenv("CORDON_HOME"), state.DefaultHome()))
	if err != nil {
		return nil, err
	}
	s := &Supervisor{home: home, backends: c.Backends, store: artifact.Open(home.Artifacts(), artifact.Limits{}), swept: make(chan struct{})}
	s.maxPrinted, s.ceiling = 16<<30, policy.CeilingFile
	if s.images, err = filepath.Abs(cmp.Or(c.Images, os.Getenv("CORDON_IMAGES"), home.Images())); err != nil {
		return nil, err
	}
	if c.PoolMemory > 0 {
		s.openPool(c.PoolMemory)
	}
	if c.Pull != nil {
		s.fetch = func(ctx context.Context, image string) error { return c.Pull(ctx, s.images, image) }
	}
	if s.notes, err = vfs.Recover(home.Journal(), s.recordRecovery); err != nil {
		s.notes = append(s.notes, "An interrupted apply could not be finished: "+err.Error())
	}
	go func() {
		defer close(s.swept)
		s.sweepErr = home.Sweep(s.sweep)
	}()
	return s, nil
}

// Home returns the folder that holds Cordon's state.
func (s *Supervisor) Home() string { return string(s.home) }

// Images returns the folder that holds built images.
func (s *Supervisor) Images() string { return s.images }

// Notes lists what New found that the user should know.
func (s *Supervisor) Notes() []string { return s.notes }

// OpenArtifact opens an artifact of any session, until retention removes it.
func (s *Supervisor) OpenArtifact(id string) (io.ReadSeekCloser, error) {
	f, err := s.store.Get(id)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// SaveArtifact writes an artifact to its path below dir, following no link there.
func (s *Supervisor) SaveArtifact(a Artifact, dir string) error {
	f, err := s.store.Get(a.ID)
	if err != nil {
		return err
	}
	defer f.Close()
	perm := os.FileMode(0o666)
	if a.Executable {
		perm = 0o777
	}
	return artifact.Save(dir, a.Path, f, perm)
}

// Close finishes the housekeeping. Close the sessions first.
func (s *Supervisor) Close() (err error) {
	if s.pool != nil {
		err = s.pool.Close()
	}
	s.settle()
	s.opening.Lock()
	if s.log != nil {
		err = errors.Join(err, s.log.Close())
	}
	s.opening.Unlock()
	select {
	case <-s.swept:
		if s.sweepErr != nil {
			err = errors.Join(err, fmt.Errorf("remove the leftovers of killed sessions: %w", s.sweepErr))
		}
	case <-time.After(sweepWait):
	}
	return err
}

// prune applies retention, if anything was stored since the last time.
func (s *Supervisor) prune() error {
	if !s.stored.Swap(false) {
		return nil
	}
	return s.store.Prune()
}

func (s *Supervisor) backend(tier sandbox.Tier) (sandbox.Backend, error) {
	i := slices.IndexFunc(s.backends, func(b sandbox.Backend) bool { return b.Tier() == tier })
	if i >= 0 {
		return s.backends[i], nil
	}
	var tiers []sandbox.Tier
	for _, b := range s.backends {
		tiers = append(tiers, b.Tier())
	}
	return nil, fmt.Errorf("there is no tier %q; this build has %q", tier, tiers)
}
