package git

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"
	"sort"
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A loss is what the sandbox took from a git folder that has an object store.
type loss struct {
	files    bool            // some file is gone
	objects  map[string]bool // the objects and packs that are gone, relative to the git folder
	wrecked  bool            // in a way that git never would
	repacked bool            // a pack has been added
}

// findReplaced marks the git folders that stay, but no longer as the repository
// that the host has.
func (g *Guard) findReplaced(diffs []overlay.Diff) {
	losses := map[*folder]*loss{}
	for _, d := range diffs {
		dir, _ := tree.Split(d.Path)
		for f := g.folders[dir]; f != nil; f = f.parent {
			if !f.store || f.removed {
				continue
			}
			if losses[f] == nil {
				losses[f] = &loss{objects: map[string]bool{}}
			}
			rel, _ := tree.Rel(f.path, d.Path)
			losses[f].add(rel, d)
		}
	}
	for f, l := range losses {
		f.replaced = l.wrecked || l.files && g.Remade(f.path) ||
			len(l.objects) > 0 && (g.Remade(tree.Join(f.path, "objects")) || !l.repacked && g.losesHead(f, l))
	}
}

func (l *loss) add(rel string, d overlay.Diff) {
	part := partOf(fold(rel))
	switch {
	case !d.Old.Exists():
		l.repacked = l.repacked || part == PackIndex
	case d.New.Exists():
		l.wrecked = l.wrecked || d.Old.IsDir() != d.New.IsDir() && (markOf(rel) != 0 || inObjects(fold(rel)))
	case markOf(rel) != 0:
		l.wrecked = true
	case d.Old.IsFile() && part != Lock:
		l.files = true
		if part == Object || part == PackIndex {
			l.objects[rel] = true
		}
	}
}

// losesHead reports whether every copy of the commit that the host has checked
// out is gone, which tells the loss of a history from the pruning of garbage.
func (g *Guard) losesHead(f *folder, l *loss) bool {
	name := g.head(f.path)
	id, err := hex.DecodeString(name)
	if err != nil || len(id) == 0 {
		return false
	}
	loose := "objects/" + name[:2] + "/" + name[2:]
	lost := l.objects[loose]
	if info, _ := g.Host.Stat(tree.Join(f.path, loose)); info.Exists() && !lost {
		return false
	}
	d, err := g.Host.Dir(tree.Join(f.path, "objects/pack"))
	if err != nil {
		return lost
	}
	files, _ := d.Names() // Git cannot use packs that cannot be listed either.
	for _, file := range files {
		pack, ok := strings.CutSuffix(file, ".idx")
		if !ok || !packHas(d, file, id) {
			continue
		}
		if !l.objects["objects/pack/"+file] && !l.objects["objects/pack/"+pack+".pack"] {
			return false
		}
		lost = true
	}
	return lost
}

// head gives the name of the commit at the host's HEAD in a git folder, or "".
func (g *Guard) head(dir string) string {
	read := func(path string) string {
		data, _ := g.Host.ReadFile(tree.Join(dir, path), maxIndexBytes)
		return strings.TrimSpace(string(data))
	}
	ref, symbolic := strings.CutPrefix(read("HEAD"), "ref: ")
	if !symbolic {
		return ref
	}
	if name := read(ref); name != "" {
		return name
	}
	for line := range strings.Lines(read("packed-refs")) {
		if name, ok := strings.CutSuffix(strings.TrimSpace(line), " "+ref); ok {
			return name
		}
	}
	return ""
}

// packHas looks an object up in a pack index of version 2.
func packHas(d *tree.Dir, index string, id []byte) bool {
	const magic, namesAt = "\xfftOc\x00\x00\x00\x02", 8 + 256*4
	f, _, err := d.File(index)
	if err != nil {
		return false
	}
	defer f.Close()
	var header [namesAt]byte
	if _, err := io.ReadFull(f, header[:]); err != nil || string(header[:len(magic)]) != magic {
		return false
	}
	name := make([]byte, len(id))
	_, found := sort.Find(int(binary.BigEndian.Uint32(header[namesAt-4:])), func(i int) int {
		if _, err := f.ReadAt(name, namesAt+int64(i)*int64(len(id))); err != nil {
			return -1
		}
		return bytes.Compare(id, name)
	})
	return found
}
