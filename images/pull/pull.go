// Package pull brings OCI images into a store, from registries and from files.
package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cordon-run/cordon/images/oci"
)

// The limits on an image, unless Options has others.
const (
	DefaultMaxSize    = 32 << 30
	DefaultMaxEntries = 2_000_000
)

// Options adjust Pull and Import. The zero value is fit for use.
type Options struct {
	// Progress, if set, gets a line for each step, from one goroutine at a time.
	Progress io.Writer
	// Platform is such as "linux/arm64", by default the host's.
	Platform string
	// MaxSize bounds the bytes of all layers together, both packed and unpacked.
	MaxSize int64
	// MaxEntries bounds the files, folders and links of all layers together.
	MaxEntries int64
	// Stdin is what Import reads for the path "-".
	Stdin io.Reader
}

// A Result describes an image that is now in the store.
type Result struct {
	// Name is canonical.
	Name string
	// Digest is as in oci.Image.
	Digest string
	oci.Contents
	// Fresh is false if the name already stood for the image's files.
	Fresh bool
}

// A job is one call of Pull or Import.
type job struct {
	Options
	store    *oci.Store
	platform v1.Platform
	progress *progress
}

func newJob(store *oci.Store, o Options) (*job, error) {
	o.MaxSize, o.MaxEntries = cmp.Or(o.MaxSize, DefaultMaxSize), cmp.Or(o.MaxEntries, DefaultMaxEntries)
	if o.MaxSize < 0 || o.MaxEntries < 0 {
		return nil, errors.New("the limits on an image must be positive")
	}
	platform, err := v1.ParsePlatform(cmp.Or(o.Platform, "linux/"+runtime.GOARCH))
	if err != nil || platform.OS != "linux" || platform.Architecture == "" {
		return nil, fmt.Errorf("%q is not a platform of Linux, such as linux/amd64 or linux/arm64", o.Platform)
	}
	return &job{Options: o, store: store, platform: *platform, progress: &progress{w: cmp.Or(o.Progress, io.Discard)}}, nil
}

// Pull asks a registry what ref stands for, and gets that image unless the store has it.
func Pull(ctx context.Context, store *oci.Store, ref string, o Options) (Result, error) {
	canonical, err := oci.Canonical(ref)
	if err != nil {
		return Result{}, err
	}
	j, err := newJob(store, o)
	if err != nil {
		return Result{}, err
	}
	result, err := j.pull(ctx, canonical)
	if err != nil {
		return Result{}, failure(ctx, "pull "+oci.Familiar(canonical), err)
	}
	return result, nil
}

func (j *job) pull(ctx context.Context, canonical string) (Result, error) {
	j.progress.say("Pulling %s", oci.Familiar(canonical))
	r, err := newRegistry(j, canonical)
	if err != nil {
		return Result{}, err
	}
	defer r.close()
	data, digest, err := r.resolve(ctx)
	if err != nil {
		return Result{}, err
	}
	m, err := j.choose(ctx, r, data)
	if err != nil {
		return Result{}, err
	}
	return j.add(ctx, r, image{name: canonical, digest: digest, config: m.Config, layers: m.Layers})
}

// failure makes err fit for a terminal, since it may quote a registry or an archive.
func failure(ctx context.Context, what string, err error) error {
	return printable{fmt.Errorf("%s: %w", what, cmp.Or(context.Cause(ctx), err))}
}
