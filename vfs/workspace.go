// Package vfs gives a sandbox its workspace: a view of a host folder whose
// changes can be listed, printed as a patch and applied to the host.
//
// The package mounts nothing. It prepares folders and describes them as Layers
// for a back end to mount. It distrusts what the sandbox wrote there, and reads
// it safely while the sandbox is running.
package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/cordon-run/cordon/vfs/internal/clock"
	"github.com/cordon-run/cordon/vfs/internal/git"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// Mode says how a workspace relates to its host folder.
type Mode uint8

const (
	// Live is a copy-on-write view of the host folder itself.
	Live Mode = iota
	// Empty has no host folder.
	Empty
	// Snapshot is a copy-on-write view of a copy of the host folder.
	Snapshot
	// Through writes straight to the host folder.
	Through
)

// A Folder is a further host folder to show. It is copy-on-write in every Mode
// and is never applied. A regular file is shown read-only.
type Folder struct {
	Host string
	// Guest is where the sandbox sees it; empty means at its host path.
	Guest string
}

// Options describes a workspace.
type Options struct {
	// Dir is the session's private folder. It exists, and the caller removes it.
	Dir string
	// Source is the host folder as the user typed it. Empty does not use it.
	Source string
	Mode   Mode
	Mounts []Folder
	// Hidden lists absolute host paths that no layer may show, and that Apply
	// never touches. Dir and Journal are hidden without being listed.
	Hidden []string
	// Home is the user's home folder.
	Home string
	// Journal is where Apply keeps the records that Recover needs. It outlives
	// the session, and is made when first needed.
	Journal string
	// Recovered is for Recover, should Reopen need that.
	Recovered func(folder string, written []string)
	// Protected lists absolute host paths that Apply holds back, besides git's.
	Protected []string
	Rules     Rules
	// From, if set, takes the place of Source, Mode and Mounts. The workspace
	// starts with a copy of From's changes, without the hidden ones, and does not
	// need From afterwards. It has its own Rules only, not From's.
	From *Workspace
	// At, if set, names the checkpoint of From to copy. Otherwise the copy is of
	// one instant if Pause is set, as for Checkpoint.
	At    string
	Pause Pause
	// Shares, if not nil, lists the only host folders from which anything is shown.
	// Source or a mount outside them is ErrNotShared, and a repository is left out.
	Shares []string
	// Keep saves in Dir what Reopen needs.
	Keep bool
	// Portable gives every folder a copied base, so that Dir has all that is shown.
	Portable bool
	// Away is for Reopen and From with such a workspace: the host's folders are on
	// another machine. It does without them, and cannot be applied.
	Away bool
	// FlushLater has Open leave it to Flush to wait for the disk.
	FlushLater bool
	// CheckpointBytes, if not zero, bounds the disk space of all checkpoints together.
	CheckpointBytes int64
}

// A Workspace is one session's view of the host. It is safe for concurrent use.
type Workspace struct {
	opts   Options
	hidden []string // resolved
	layers []Layer  // before the rules
	start  string
	began  clock.Mark
	repo   git.Repo // that the workspace is in, if any

	mu     sync.Mutex
	closed bool
	// following holds the watchers that have notices to give up.
	following []*Watcher
	views     []*view // the workspace, then the git folders and work tree around it
	mounts    []*view // the further folders
	ruled     []Layer // under the rules
	concealed []string
	withheld  []string
	notes     []string
	manifest  map[string]tree.Info
	index     *git.Index // of repo, as the session began or last applied it
	excused   pathSet    // the entries that excuseTracked marked in the sandbox's index
	applied   int64      // when the last Apply ended, in the time of file stamps

	checkpoints []Checkpoint
	// rollingBack is the checkpoint that the changes are on their way to.
	rollingBack string
	// applying says that the host may have more than the views remember.
	applying bool
	kept     bool
	savedSum [32]byte
}

var errClosed error = &fs.PathError{Op: "use", Path: Root, Err: fs.ErrClosed}

// Open prepares a workspace. Its cost does not depend on the size of Source,
// unless Source is copied or a rule can match at any depth.
func Open(opts Options) (*Workspace, error) {
	if opts.Mode > Through {
		return nil, fmt.Errorf("unknown workspace mode %d", opts.Mode)
	}
	if opts.Dir == "" {
		return nil, errors.New("a workspace needs a session folder")
	}
	w := &Workspace{opts: opts, start: Root}
	err := w.open()
	if err == nil && opts.Keep {
		err = w.keep()
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Layers lists what a back end must mount. The workspace comes first.
func (w *Workspace) Layers() []Layer {
	w.mu.Lock()
	defer w.mu.Unlock()
	layers := slices.Clone(w.ruled)
	for i := range layers {
		layers[i].NoLinks = w.opts.Shares != nil
	}
	return layers
}

// viewOf gives the view of a layer, or nil for a ReadOnly one.
func (w *Workspace) viewOf(layer int) *view {
	for _, v := range slices.Concat(w.views, w.mounts) {
		if v.layer == layer {
			return v
		}
	}
	return nil
}

// StartDir is the sandbox folder in which calls start: Root, unless git works
// only from the workspace's host path.
func (w *Workspace) StartDir() string { return w.start }

// Env lists the variables, as NAME=VALUE, that calls need in this workspace.
// Usually there are none.
func (w *Workspace) Env() []string {
	if slices.ContainsFunc(w.views, func(v *view) bool { return v.role == aroundRole }) {
		// The workspace is a mount of its own inside its repository.
		return []string{"GIT_DISCOVERY_ACROSS_FILESYSTEM=1"}
	}
	return nil
}

// Notes lists things worth telling the user once. Restrict may add to the end.
func (w *Workspace) Notes() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.notes)
}

func (w *Workspace) note(format string, args ...any) {
	w.notes = append(w.notes, fmt.Sprintf(format, args...))
}

// Protect adds absolute host paths to Options.Protected, for Apply.
func (w *Workspace) Protect(paths ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := slices.Concat(w.opts.Protected, paths)
	slices.Sort(all)
	w.opts.Protected = slices.Compact(all)
}

// Settle returns once any edit on the host is sure to count as made after the
// session began. Call it before the sandbox first reads the workspace. It
// returns at once on Linux 6.13 and later, and otherwise waits at most until
// the clock tick in which Open ran has ended.
func (w *Workspace) Settle() {
	if !w.began.Sharp && (w.opts.Mode == Live || w.opts.Mode == Snapshot) {
		clock.Pass(w.began.Time)
	}
}

// Close releases the workspace's descriptors. It may be called again.
func (w *Workspace) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	for _, v := range slices.Concat(w.views, w.mounts) {
		v.close()
	}
	for len(w.following) > 0 {
		w.following[0].unfollow()
	}
	w.index.Close()
	return nil
}
