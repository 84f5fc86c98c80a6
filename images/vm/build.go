package vm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon-run/cordon/images/internal/cache"
	"github.com/cordon-run/cordon/images/vm/internal/debian"
	"github.com/cordon-run/cordon/images/vm/internal/rootfs"
)

// Raise these when the same recipe would give a different part.
const (
	kernelFormat = "kernel 2"
	rootFormat   = "root 1"
)

const (
	kernelFile = "vmlinux"
	rootFile   = "root.ext4"
)

func hash(fields ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", fields))
	return hex.EncodeToString(sum[:12])
}

func hashBytes(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (r record) rootKey() string {
	return hash(append([]string{rootFormat, r.Suite, r.Mirror}, r.allPackages()...)...)
}

func (r record) allPackages() []string { return slices.Concat(basePackages, r.Packages) }

// BuildOptions adjust Build.
type BuildOptions struct {
	// Refresh builds with today's packages, though the parts are there.
	Refresh bool
	// Progress, if set, gets a line for each step.
	Progress io.Writer
}

// Build makes the parts that the store lacks, and gives the recipe's name to
// them. If it fails, the name keeps its earlier meaning.
func (s *Store) Build(ctx context.Context, recipe Recipe, opts BuildOptions) (_ *Image, err error) {
	b := s.newBuild(record{Recipe: recipe.normalised()}, opts.Progress)
	if err := b.check(); err != nil {
		return nil, err
	}
	if opts.Refresh {
		b.notBefore = b.start
	}
	for _, path := range []*string{&b.Kernel, &b.Modules} {
		if *path == "" || !b.ownKernel() {
			continue
		}
		if *path, err = filepath.Abs(*path); err != nil {
			return nil, err
		}
	}
	if b.ownKernel() {
		if b.own, err = readKernel(b.Kernel, b.Modules); err != nil {
			return nil, err
		}
		b.KernelSum = b.own.sum()
	}
	if err := s.folder().Create(ctx); err != nil {
		return nil, err
	}
	return b.namedImage(ctx, true)
}

// A build gets the parts of one image.
type build struct {
	record
	store     *Store
	progress  io.Writer
	start     time.Time
	notBefore time.Time
	// own is the recipe's own kernel, if that has been read.
	own *kernelFiles
}

func (s *Store) newBuild(r record, progress io.Writer) *build {
	return &build{record: r, store: s, progress: progress, start: time.Now()}
}

// sayer returns a function that reports a part's steps.
func (b *build) sayer(part string) func(string) {
	return func(step string) {
		if b.progress != nil {
			fmt.Fprintf(b.progress, "[%3.0fs] image %s, %s: %s\n", time.Since(b.start).Seconds(), b.Name, part, step)
		}
	}
}

func (b *build) image(ctx context.Context) (*Image, error) {
	image, err := b.kernelImage(ctx)
	if err != nil {
		return nil, err
	}
	root, err := b.part(ctx, b.store.roots, b.rootKey(), "root", b.fillRoot)
	if err != nil {
		image.Release()
		return nil, err
	}
	image.addRoot(root, b.Env)
	return image, nil
}

// namedImage saves the name while it holds the parts, which Prune would otherwise take.
func (b *build) namedImage(ctx context.Context, overwrite bool) (*Image, error) {
	image, err := b.image(ctx)
	if err != nil {
		return nil, err
	}
	if err := b.store.save(ctx, b.record, overwrite); err != nil {
		image.Release()
		return nil, err
	}
	return image, nil
}

func (b *build) kernelImage(ctx context.Context) (*Image, error) {
	entry, err := b.part(ctx, b.store.kernels, b.kernelKey(), "kernel", b.fillKernel)
	if err != nil {
		return nil, err
	}
	return newImage(b.store, b.Name, entry), nil
}

type filler func(ctx context.Context, dir string, builder debian.Builder) (cache.Notes, error)

func (b *build) part(ctx context.Context, c cache.Cache, key, part string, fill filler) (*cache.Entry, error) {
	say := b.sayer(part)
	entry, err := c.Get(ctx, cache.Job{
		Key:       key,
		NotBefore: b.notBefore,
		Waiting:   func() { say("waiting for another build") },
		Fill: func(dir string) (cache.Notes, error) {
			// Inside the entry, so that it goes with the rest if Cordon is killed.
			scratch := filepath.Join(dir, "scratch")
			if err := os.Mkdir(scratch, 0o700); err != nil {
				return cache.Notes{}, err
			}
			notes, err := fill(ctx, dir, debian.Builder{Suite: b.Suite, Mirror: b.Mirror, Scratch: scratch, Say: say})
			return notes, cmp.Or(err, cache.RemoveAll(scratch))
		},
	})
	if err != nil {
		return nil, fmt.Errorf("build the %s of image %s: %w", part, b.Name, err)
	}
	if entry.Fresh {
		say("done")
	}
	return entry, nil
}

func (b *build) fillRoot(ctx context.Context, dir string, builder debian.Builder) (cache.Notes, error) {
	// mmdebstrap would come upon a misspelt name only halfway.
	if len(b.Packages) > 0 {
		if err := builder.Resolve(ctx, b.allPackages()); err != nil {
			return cache.Notes{}, err
		}
	}
	return cache.Notes{}, createPublic(filepath.Join(dir, rootFile), func(image *os.File) error {
		// Either side's failure ends the other, and the first is the one to report.
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		r, w := io.Pipe()
		done := make(chan struct{})
		go func() {
			defer close(done)
			if err := builder.Bootstrap(ctx, b.allPackages(), w); err != nil {
				stop(err)
			}
			_ = w.Close() // A pipe's cannot fail.
		}()
		if err := rootfs.Write(image, r); err != nil {
			stop(err)
		}
		_, _ = io.Copy(io.Discard, r) // The archive's padding.
		<-done
		return context.Cause(ctx)
	})
}

// createPublic makes a file that a VMM can read whoever it runs as.
func createPublic(path string, fill func(*os.File) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Chmod(0o444), f.Close())
}

func writePublic(path string, data []byte) error {
	return createPublic(path, func(f *os.File) error {
		_, err := f.Write(data)
		return err
	})
}
