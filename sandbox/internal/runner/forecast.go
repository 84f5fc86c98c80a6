package runner

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/vfs"
)

// A Forecast is what a Box was started from, ahead of its session.
type Forecast struct {
	spec  Spec
	id    *identity
	image *images.Image
	env   []string // this process's, which the host image is made from
	// stamps is nil if something changed during the start.
	stamps map[string]stamp
}

// A survey is the stamps of an image's paths, which were so before a time.
type survey struct {
	stamps map[string]stamp
	ended  time.Time
}

// A stamp changes when a path comes to name something else. It is zero if there is nothing.
type stamp struct {
	device, inode uint64
	changed       unix.Timespec
}

// stampOf takes note of a folder's entries only if its path ends in a slash.
func stampOf(path string) stamp {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return stamp{}
	}
	if st.Mode&unix.S_IFMT == unix.S_IFDIR && !strings.HasSuffix(path, "/") {
		st.Ctim = unix.Timespec{}
	}
	return stamp{st.Dev, st.Ino, st.Ctim}
}

// Forecast takes note of a Box that was just started from spec, and has run nothing.
func (r *Runner) Forecast(s *Box, spec Spec) *Forecast {
	f := &Forecast{spec: spec, id: s.id, image: s.image, env: os.Environ(), stamps: make(map[string]stamp, len(s.image.Basis))}
	paths := append(slices.Clip(s.image.Basis), s.guest)
	for _, l := range s.image.Layers {
		for _, m := range l.Mounts {
			if l.Access != vfs.Scratch {
				paths = append(paths, strings.TrimSuffix(l.Source+"/"+m.Sub, "/"))
			}
		}
		// A path is hidden only if its folder was there when the layer was mounted.
		for _, hidden := range l.Hidden {
			paths = append(paths, filepath.Dir(l.Source+"/"+hidden))
		}
	}
	for _, path := range paths {
		if _, ok := f.stamps[path]; !ok {
			f.stamps[path] = stampOf(path)
		}
	}
	// The stamps are younger than the image. It is theirs if they were the same
	// before it was made, or if it would be the same now.
	kind := fmt.Sprint(spec.Image, spec.Furnished)
	last, _ := r.surveys.Load(kind)
	if last, ok := last.(survey); ok && maps.Equal(last.stamps, f.stamps) {
		if f.stamps = last.stamps; last.ended.Before(s.began) {
			return f
		}
	} else {
		r.surveys.Store(kind, survey{f.stamps, time.Now()})
	}
	if !f.composes(spec) {
		f.stamps = nil
	}
	return f
}

// composes reports whether a Spec now gives the same image.
func (f *Forecast) composes(spec Spec) bool {
	p := planner{id: f.id}
	defer p.close()
	image, err := p.compose(spec)
	if err != nil {
		return false
	}
	image.Release()
	return reflect.DeepEqual(image.Layers, f.image.Layers) && slices.Equal(image.Files, f.image.Files) && slices.Equal(image.Env, f.image.Env)
}

// Fresh reports that the host and the image store would still give the same image.
func (f *Forecast) Fresh() bool {
	if f.stamps == nil || !slices.Equal(f.env, os.Environ()) {
		return false
	}
	for path, was := range f.stamps {
		if stampOf(path) != was {
			return false
		}
	}
	if f.spec.Root == nil || f.spec.Root.Dir == "" {
		return true
	}
	image, err := oci.Open(f.spec.Images).Use(f.spec.Root.Name)
	if err != nil {
		return false
	}
	defer image.Release()
	return image.ID == f.spec.Root.ID
}

// sameLayer is for those in a sandbox's own folder, where no one else can put a link.
func sameLayer(a, b vfs.Layer) bool {
	return a.Access == b.Access && a.Source == b.Source && a.Dir == b.Dir && a.Public == b.Public && slices.Equal(a.Mounts, b.Mounts) &&
		slices.Equal(a.Hidden, b.Hidden) && slices.Equal(a.Sealed, b.Sealed) && slices.Equal(a.Locked, b.Locked)
}
