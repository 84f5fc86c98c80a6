package vm

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cordon-run/cordon/images/internal/cache"
)

// An Image is a kernel and a root file system. Their files stay as they are
// until Release, whatever is built or removed meanwhile.
type Image struct {
	Name string
	// ID changes whenever either part is built anew.
	ID string
	// Kernel is the path of an uncompressed ELF vmlinux.
	Kernel string
	// KernelRelease is what "uname -r" prints in the guest.
	KernelRelease string
	// Root is the path of an ext4 image, which can only be mounted read-only.
	Root string
	// Env has the recipe's variables, as NAME=VALUE.
	Env []string

	store  *Store
	kernel *cache.Entry
	// parts has the ids of the kernel and, if there is one, the root.
	parts []string

	mu   sync.Mutex
	held map[string]*cache.Entry
}

// Use returns the named image. It builds Base if that is missing, and any part
// that is lost or has changed, with a line to progress, if set, for each step.
func (s *Store) Use(ctx context.Context, name string, progress io.Writer) (*Image, error) {
	r, saved, err := s.begin(ctx, name)
	if err != nil {
		return nil, err
	}
	if !saved {
		// Someone may give Base another recipe meanwhile.
		return s.newBuild(r, progress).namedImage(ctx, false)
	}
	return s.newBuild(r, progress).image(ctx)
}

// UseKernel is Use for the kernel of Base alone. The image has no Root.
func (s *Store) UseKernel(ctx context.Context, progress io.Writer) (*Image, error) {
	r, _, err := s.begin(ctx, Base)
	if err != nil {
		return nil, err
	}
	return s.newBuild(r, progress).kernelImage(ctx)
}

// begin is load, and makes the store only for a name that it knows.
func (s *Store) begin(ctx context.Context, name string) (r record, saved bool, err error) {
	exists, err := s.folder().Exists()
	if err == nil {
		r, saved, err = s.load(name)
	}
	if err == nil && !exists {
		err = s.folder().Create(ctx)
	}
	return r, saved, err
}

func newImage(s *Store, name string, kernel *cache.Entry) *Image {
	i := &Image{
		Name: name, Kernel: filepath.Join(kernel.Dir, kernelFile), KernelRelease: kernel.KernelRelease,
		store: s, kernel: kernel, held: map[string]*cache.Entry{},
	}
	i.addPart(kernel)
	return i
}

func (i *Image) addRoot(root *cache.Entry, env []string) {
	i.Root, i.Env = filepath.Join(root.Dir, rootFile), env
	i.addPart(root)
}

func (i *Image) addPart(part *cache.Entry) {
	i.parts = append(i.parts, part.ID())
	i.ID = imageID(i.parts)
	i.hold(part)
}

func imageID(parts []string) string { return hash(parts...)[:12] }

// Current reports whether Use, or UseKernel, would give this same image now. It builds nothing.
func (i *Image) Current() bool {
	r, _, err := i.store.load(i.Name)
	if err != nil || !isEntry(i.store.kernels, r.kernelKey(), i.parts[0]) {
		return false
	}
	return i.Root == "" || slices.Equal(r.Env, i.Env) && isEntry(i.store.roots, r.rootKey(), i.parts[1])
}

func isEntry(c cache.Cache, key, id string) bool {
	entry := c.Find(key)
	if entry == nil {
		return false
	}
	defer entry.Release()
	return entry.ID() == id
}

// hold keeps an entry until Release, with one descriptor however often it is asked for.
func (i *Image) hold(entry *cache.Entry) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.held[entry.Dir] != nil {
		entry.Release()
		return
	}
	i.held[entry.Dir] = entry
}

// Release lets the image's files, and each initramfs that it gave, be removed.
func (i *Image) Release() {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, entry := range i.held {
		entry.Release()
	}
	clear(i.held)
}
