// Package wasm is the tier that runs WASI preview 1 modules.
//
// Modules run in workers: cordon-wasm processes that can open nothing. This
// package resolves each path for them and hands over the open file, so the path
// rules would hold even for a module that had taken over its worker.
package wasm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/internal/cgroup"
	"github.com/cordon-run/cordon/sandbox/internal/client"
	"github.com/cordon-run/cordon/sandbox/internal/program"
	"github.com/cordon-run/cordon/sandbox/internal/runner"
	"github.com/cordon-run/cordon/sandbox/wasm/internal/view"
	"github.com/cordon-run/cordon/vfs"
)

// Options configure the back end.
type Options struct {
	// Worker is the path of cordon-wasm. If empty, it is $CORDON_WASM, or is
	// looked for beside this program and then on PATH.
	Worker string
}

// A sharer is a Linux sandbox that lets modules work through its mounts.
type sharer interface {
	// OpenMount opens a mount of the layer that has this index in its Spec.
	OpenMount(layer int, m vfs.Mount) (fd int, err error)
}

// A refresher is a sharer that caches what it knows of files.
type refresher interface {
	// Refresh has it look again at paths that were changed from outside.
	Refresh(ctx context.Context, paths []string) error
}

// recordPrefix begins the name of a folder in Spec.Dir that holds a sandbox's record of its cgroups.
const recordPrefix = "wasm-"

type backend struct{ worker func() (string, error) }

// New returns the back end. It does no work until Start.
func New(o Options) sandbox.Backend {
	return backend{sync.OnceValues(func() (string, error) { return program.Find(o.Worker, "CORDON_WASM", "cordon-wasm") })}
}

func (backend) Tier() sandbox.Tier { return sandbox.Wasm }

func (backend) Sweep(dir string) (err error) {
	entries, _ := os.ReadDir(dir) // Without the folder there is no record.
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), recordPrefix) {
			record := filepath.Join(dir, e.Name())
			if failure := cgroup.Sweep(record); failure != nil {
				err = errors.Join(err, failure)
			} else {
				err = errors.Join(err, os.RemoveAll(record))
			}
		}
	}
	return err
}

func (b backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	s, err := b.start(ctx, spec, (*box).openFiles)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// start returns a sandbox with an idle worker. That takes longest, so prepare runs meanwhile.
func (b backend) start(ctx context.Context, spec sandbox.Spec, prepare func(*box) error) (_ *box, err error) {
	program, err := b.worker()
	if err != nil {
		return nil, err
	}
	identity, err := runner.HostIdentity()
	if err != nil {
		return nil, err
	}
	s := newBox(spec, program, identity)
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := s.limit(); err != nil {
		return nil, err
	}
	w, err := s.launch()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, w.kill)()
	if err = errors.Join(prepare(s), w.ready()); ctx.Err() != nil {
		err = ctx.Err()
	}
	s.release(w, err == nil)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *box) openFiles() error {
	image, err := images.Bare(images.HostOptions{Dir: s.spec.Dir, Above: s.spec.Layers, User: images.User{Name: "sandbox"}})
	if err != nil {
		return err
	}
	defer image.Release()
	s.env = client.MergeEnv([]string{"HOME=" + homeOf(image), "USER=sandbox", "LANG=C.UTF-8"}, s.spec.Env)
	layers := slices.Concat(image.Layers, s.spec.Layers)
	var o view.Options
	if s.identity.Root {
		o.Workload = &view.Owner{UID: s.identity.UID, GID: s.identity.GID}
	}
	if s.spec.Beside != nil {
		beside, ok := s.spec.Beside.(sharer)
		if !ok {
			return errors.New("modules cannot share the files of this session's sandbox; run them in a session of another tier")
		}
		o.Mounted = func(layer int, m vfs.Mount) (int, error) { return beside.OpenMount(layer-len(image.Layers), m) }
	} else if err := s.identity.HandOver(layers); err != nil {
		return err
	}
	if s.files, err = view.Open(layers, o); err == nil {
		s.roots = s.files.Roots()
	}
	return err
}

func homeOf(image *images.Image) string {
	for _, pair := range image.Env {
		if home, ok := strings.CutPrefix(pair, "HOME="); ok {
			return home
		}
	}
	return "/tmp"
}
