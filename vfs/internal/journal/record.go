package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A record is a text file. Paths are quoted as in Go, which keeps any bytes.
//
//	cordon-apply 1
//	root INODE "PATH"
//	shut ROOT "PATH" INODE MODE
//	OP ROOT "PATH" "TEMP" MODE OLD-MODE OLD-INODE OLD-SIZE OLD-MTIME OLD-CTIME
//	commit
const (
	headerPrefix = "cordon-apply "
	header       = headerPrefix + "1\n"
	rootFormat   = "root %d %q\n"
	shutFormat   = "shut %d %q %d %o\n"
	stepFormat   = "%s %d %q %q %o %o %d %d %d %d\n"
	commitLine   = "commit\n"

	tempPrefix = ".cordon-apply-"
)

var (
	errVersion = errors.New("it was written by another version of Cordon")
	errDamaged = errors.New("it is damaged")
)

// A Root is a host folder that steps change.
type Root struct {
	Path string
	Dir  *tree.Dir
	ino  uint64
}

type record struct {
	roots     []Root
	shut      []shutFolder
	steps     []Step
	committed bool
}

func (r *record) write(to io.Writer) error {
	w := bufio.NewWriter(to)
	fmt.Fprint(w, header)
	for _, root := range r.roots {
		fmt.Fprintf(w, rootFormat, root.ino, root.Path)
	}
	for _, f := range r.shut {
		fmt.Fprintf(w, shutFormat, f.root, f.path, f.ino, f.mode)
	}
	for _, s := range r.steps {
		fmt.Fprintf(w, stepFormat, s.Op, s.Root, s.Path, s.Temp, s.Mode, s.Old.Mode, s.Old.Ino, s.Old.Size, s.Old.Mtime, s.Old.Ctime)
	}
	return w.Flush()
}

// parse reads a record, which may have been cut short anywhere.
func parse(text string) (*record, error) {
	r := &record{}
	text = text[:strings.LastIndexByte(text, '\n')+1]
	text, ok := strings.CutPrefix(text, header)
	if !ok && strings.HasPrefix(text, headerPrefix) {
		return nil, errVersion
	} else if !ok && text != "" {
		return nil, errDamaged
	}
	for line := range strings.Lines(text) {
		var root Root
		var f shutFolder
		var s Step
		if line == commitLine {
			r.committed = true
		} else if _, err := fmt.Sscanf(line, rootFormat, &root.ino, &root.Path); err == nil {
			r.roots = append(r.roots, root)
		} else if _, err := fmt.Sscanf(line, shutFormat, &f.root, &f.path, &f.ino, &f.mode); err == nil && f.root >= 0 && f.root < len(r.roots) {
			r.shut = append(r.shut, f)
		} else if _, err := fmt.Sscanf(line, stepFormat, &s.Op, &s.Root, &s.Path, &s.Temp, &s.Mode,
			&s.Old.Mode, &s.Old.Ino, &s.Old.Size, &s.Old.Mtime, &s.Old.Ctime); err == nil && s.valid(len(r.roots)) {
			r.steps = append(r.steps, s)
		} else {
			return nil, errDamaged
		}
	}
	return r, nil
}

func (s Step) valid(roots int) bool {
	return s.Root >= 0 && s.Root < roots && (s.Op == Remove || s.Op == Chmod || s.Op == Put && strings.HasPrefix(s.Temp, tempPrefix))
}

// each calls do for every step and gives its errors, one a step.
func (r *record) each(do func(Step, *tree.Cursor) error) []error {
	cursors := make([]*tree.Cursor, len(r.roots))
	for i, root := range r.roots {
		cursors[i] = root.Dir.Cursor()
		defer cursors[i].Close()
	}
	errs := make([]error, len(r.steps))
	for i, s := range r.steps {
		errs[i] = do(s, cursors[s.Root])
	}
	return errs
}

// replaces reports whether step i puts something where the step before has
// removed an entry of another type.
func (r *record) replaces(i int) bool {
	return i > 0 && i < len(r.steps) && r.steps[i].Root == r.steps[i-1].Root && r.steps[i].Path == r.steps[i-1].Path
}
