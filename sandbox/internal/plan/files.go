package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// holder finds the last of mounts that lies above path. If that is a whole
// read-only overlay, to which files can be added, it returns the layer too.
func (p *planner) holder(mounts []wire.Mount, path string) (m *wire.Mount, l *wire.Layer, rel string) {
	for i := range slices.Backward(mounts) {
		m := &mounts[i]
		if rel, inside := strings.CutPrefix(path, m.At+"/"); inside {
			if l := &p.root.Layers[m.Layer]; m.Type == "" && m.Sub == "" && l.Overlay && (l.Changes.Path == "" || m.Attr&unix.MOUNT_ATTR_RDONLY != 0) {
				return m, l, rel
			}
			return m, nil, rel
		}
	}
	return nil, nil, ""
}

// addFile adds a file of the image, unless the host's own shows at its path.
func (p *planner) addFile(f wire.File) {
	switch m, l, rel := p.holder(p.root.Mounts, f.Path); {
	case l != nil && !underHidden(l, rel):
		f.Path = rel
		l.Files = append(l.Files, f)
	case m == nil || m.Make || m.At == wire.OwnDir:
		p.root.Files = append(p.root.Files, f)
	}
}

// addMountPoints gives the read-only overlays the mount points that they lack.
func (p *planner) addMountPoints() {
	for i, m := range p.root.Mounts {
		_, l, rel := p.holder(p.root.Mounts[:i], m.At)
		if l == nil || m.Type != "" || underHidden(l, rel) {
			continue
		}
		if _, err := os.Lstat(l.Source.Path + "/" + rel); err == nil && !slices.Contains(l.Hidden, rel) {
			continue
		}
		if info, err := os.Stat(filepath.Join(p.root.Layers[m.Layer].Source.Path, m.Sub)); err != nil || info.IsDir() {
			rel += "/"
		}
		l.Files = append(l.Files, wire.File{Path: rel})
	}
}

// underHidden reports a path that cannot be added, since the folder made for it
// would bring back a hidden one.
func underHidden(l *wire.Layer, rel string) bool {
	return slices.ContainsFunc(l.Hidden, func(hidden string) bool { return strings.HasPrefix(rel, hidden+"/") })
}
