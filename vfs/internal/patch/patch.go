// Package patch writes differences in the format that git apply reads.
package patch

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// These bound the time that a patch takes. A sparse file costs the sandbox
// nothing, whatever its length.
const (
	maxFileBytes  = 1 << 30
	maxTotalBytes = 8 << 30
)

var errTooLarge = errors.New("it is too large for a patch (the limits are 1 GiB a file and 8 GiB in all); use --apply or --out")

// A Patch reads the two sides of the differences.
type Patch struct {
	Base, Upper *tree.Cursor
	// SHA256 names blobs as a repository of that object format does.
	SHA256 bool
}

// A pair is one file's section of the patch. Either side may be nil.
type pair struct{ from, to *blob }

func (p pair) path() string { return cmp.Or(p.to, p.from).path }

// Write writes the differences in files and links.
func (p Patch) Write(to io.Writer, diffs []overlay.Diff) error {
	pairs, err := p.pairs(diffs)
	if err == nil {
		pairs, err = findRenames(pairs)
	}
	if err != nil {
		return err
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return strings.Compare(a.path(), b.path()) })
	w := bufio.NewWriterSize(to, 32<<10)
	for _, pair := range pairs {
		if err := pair.write(w); err != nil {
			return tree.Fail(pair.path(), err)
		}
		if _, err := w.Write(nil); err != nil { // It reports any earlier failure.
			return err
		}
	}
	return w.Flush()
}

func (p Patch) pairs(diffs []overlay.Diff) ([]pair, error) {
	var pairs []pair
	var total int64
	for _, d := range diffs {
		var from, to *blob
		if d.Old.IsFile() {
			from = &blob{cursor: p.Base, path: d.Path, info: d.Old, sha256: p.SHA256}
			total += d.Old.Size
		}
		if d.New.IsFile() {
			to = &blob{cursor: p.Upper, path: d.Path, info: d.New, sha256: p.SHA256}
			total += d.New.Size
		}
		switch {
		case from == nil && to == nil:
		case max(d.Old.Size, d.New.Size) > maxFileBytes || total > maxTotalBytes:
			return nil, tree.Fail(d.Path, errTooLarge)
		case from != nil && to != nil && d.Old.Type() != d.New.Type():
			pairs = append(pairs, pair{from: from}, pair{to: to})
		default:
			pairs = append(pairs, pair{from, to})
		}
	}
	return pairs, nil
}

// findRenames joins deleted and added regular files that have the same content.
func findRenames(pairs []pair) ([]pair, error) {
	const deleted, added = 1, 2
	candidate := func(p pair) (*blob, uint8) {
		switch b := cmp.Or(p.from, p.to); {
		case p.from != nil && p.to != nil || !b.info.IsRegular() || b.info.Size == 0:
			return nil, 0
		case p.to == nil:
			return b, deleted
		default:
			return b, added
		}
	}
	sizes := map[int64]uint8{}
	uses := map[string]int{}
	for _, p := range pairs {
		if b, side := candidate(p); b != nil {
			sizes[b.info.Size] |= side
		}
		uses[p.path()]++
	}
	// Files that kept their names pair up first, as in a renamed folder.
	for _, sameName := range []bool{true, false} {
		sources := map[[2]string][]int{}
		for _, want := range []uint8{deleted, added} {
			for i, p := range pairs {
				if p == (pair{}) {
					continue
				}
				b, side := candidate(p)
				if side != want || sizes[b.info.Size] != deleted|added || uses[b.path] > 1 {
					continue
				}
				if err := b.identify(); err != nil {
					return nil, tree.Fail(b.path, err)
				}
				key := [2]string{b.id}
				if sameName {
					_, key[1] = tree.Split(b.path)
				}
				if found := sources[key]; side == deleted {
					sources[key] = append(found, i)
				} else if len(found) > 0 {
					pairs[i].from, pairs[found[0]], sources[key] = pairs[found[0]].from, pair{}, found[1:]
				}
			}
		}
	}
	return slices.DeleteFunc(pairs, func(p pair) bool { return p == pair{} }), nil
}

func (p pair) write(w *bufio.Writer) error {
	if err := cmp.Or(p.from.identify(), p.to.identify()); err != nil {
		return err
	}
	both := p.from != nil && p.to != nil
	sameContent := both && p.from.id == p.to.id
	oldPath, newPath := cmp.Or(p.from, p.to).path, p.path()
	if sameContent && oldPath == newPath && p.from.mode() == p.to.mode() {
		return nil // Only permissions changed that git does not record.
	}
	oldName, newName := quote("a/"+oldPath), quote("b/"+newPath)
	fmt.Fprintf(w, "diff --git %s %s\n", oldName, newName)
	indexMode := ""
	switch {
	case p.from == nil:
		fmt.Fprintf(w, "new file mode %s\n", p.to.mode())
		oldName = "/dev/null"
	case p.to == nil:
		fmt.Fprintf(w, "deleted file mode %s\n", p.from.mode())
		newName = "/dev/null"
	case p.from.mode() != p.to.mode():
		fmt.Fprintf(w, "old mode %s\nnew mode %s\n", p.from.mode(), p.to.mode())
	default:
		indexMode = " " + p.to.mode()
	}
	if oldPath != newPath {
		fmt.Fprintf(w, "similarity index 100%%\nrename from %s\nrename to %s\n", quote(oldPath), quote(newPath))
	}
	if sameContent {
		return nil
	}
	none := strings.Repeat("0", len(cmp.Or(p.from, p.to).id))
	fmt.Fprintf(w, "index %s..%s%s\n", p.from.idOr(none), p.to.idOr(none), indexMode)
	if !p.from.isText() || !p.to.isText() {
		fmt.Fprint(w, "GIT binary patch\n")
		if err := writeLiteral(w, p.to); err != nil {
			return err
		}
		return writeLiteral(w, p.from)
	}
	var before, after bytes.Buffer
	if err := cmp.Or(p.from.copyTo(&before), p.to.copyTo(&after)); err != nil {
		return err
	}
	if before.Len()+after.Len() > 0 {
		fmt.Fprintf(w, "--- %s\n+++ %s\n", label(oldName), label(newName))
		writeHunks(w, before.String(), after.String())
	}
	return nil
}

// label ends a name that has a space with a tab, as git does.
func label(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// quote writes a path as git does with core.quotePath.
func quote(path string) string {
	out := []byte{'"'}
	for _, c := range []byte(path) {
		if i := strings.IndexByte("\a\b\t\n\v\f\r\"\\", c); i >= 0 {
			out = append(out, '\\', `abtnvfr"\`[i])
		} else if c < ' ' || c > '~' {
			out = fmt.Appendf(out, `\%03o`, c)
		} else {
			out = append(out, c)
		}
	}
	if len(out) == len(path)+1 {
		return path
	}
	return string(append(out, '"'))
}
