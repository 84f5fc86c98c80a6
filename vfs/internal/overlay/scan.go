package overlay

import (
	"slices"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A Diff is a path at which the sandbox's view differs from the base.
type Diff struct {
	Path string
	// Old is the base's entry. New is the sandbox's, if it is a file, link or
	// folder. Where both are folders, their permissions differ.
	Old, New tree.Info
	// Hidden marks a path that the sandbox was not shown. Nothing below it is
	// reported.
	Hidden bool
	// Moved marks a deletion that looks like the trace of a rename: overlayfs
	// makes a new whiteout for a rename, and links a shared one otherwise.
	Moved bool
}

// A Scan compares an upper layer with a base.
type Scan struct {
	Upper, Base *tree.Dir // Base may be nil.
	// Plain says that Upper is an ordinary folder without overlayfs's marks.
	Plain bool
	// Hidden, if set, says which differences to mark so.
	Hidden func(Diff) bool
	// Carried holds, by folder and name, the upper entries that have been
	// carried into the base, as they were then; a deletion is the zero Stamp.
	// One that is still the same is no difference. One that has left the upper
	// layer is deleted, although overlayfs saw no need for a whiteout.
	Carried map[string]map[string]tree.Stamp
	// Agreed, if set, is told of the files that are the same on both sides.
	Agreed func(Diff)

	diffs   []Diff
	budget  tree.Budget
	compare Comparer
}

// Run lists the differences in an order in which they can be carried out: a
// new folder before its contents, and a deleted one after them.
func (s Scan) Run() ([]Diff, error) {
	err := s.folder(s.Upper, s.Base, "", 0, false)
	return s.diffs, err
}

// folder compares two folders, either of which may be nil. An opaque upper
// folder hides all of the base's.
func (s *Scan) folder(upper, base *tree.Dir, path string, depth int, opaque bool) error {
	if depth > tree.MaxDepth {
		return tree.Fail(path, tree.ErrTooDeep)
	}
	names, err := upper.Names()
	if err != nil {
		return tree.Fail(path, err)
	}
	if opaque {
		below, err := base.Names()
		if err != nil {
			return tree.Fail(path, err)
		}
		names = append(names, below...)
	}
	carried := s.Carried[path]
	for name := range carried {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		d := Diff{Path: tree.Join(path, name)}
		if err := s.look(&d, upper, base, name); err != nil {
			return tree.Fail(d.Path, err)
		}
		was, known := carried[name]
		switch {
		case !d.Old.Exists() && !d.New.Exists():
		case d.Hidden:
			s.diffs = append(s.diffs, d)
		case known && was == d.New.Stamp() && !d.New.IsDir():
		case d.Old.IsDir() || d.New.IsDir():
			err = s.descend(d, upper, base, depth, opaque, known && was == d.New.Stamp())
		default:
			err = tree.Fail(d.Path, s.file(d, upper, base, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// look fills in what the two sides have at d.Path.
func (s *Scan) look(d *Diff, upper, base *tree.Dir, name string) (err error) {
	if err := s.budget.Spend(d.Path); err != nil {
		return err
	}
	if d.New, err = upper.Stat(name); err != nil {
		return err
	}
	if !s.Plain && IsWhiteout(upper, name, d.New) {
		d.Moved, d.New = d.New.Links == 1, tree.Info{}
	} else if !d.New.IsFile() && !d.New.IsDir() {
		d.New = tree.Info{}
	}
	d.Old, err = base.Stat(name)
	d.Hidden = s.Hidden != nil && s.Hidden(*d)
	return err
}

func (s *Scan) file(d Diff, upper, base *tree.Dir, name string) (err error) {
	same := d.Old.Type() == d.New.Type() && d.Old.Perm() == d.New.Perm() && d.Old.Size == d.New.Size
	if same && d.New.IsLink() {
		a, errA := upper.Readlink(name)
		b, errB := base.Readlink(name)
		same = errA == nil && errB == nil && a == b
	} else if same && d.New.Size > 0 {
		same, err = s.compare.Same(upper, name, base, name)
	}
	if !same {
		s.diffs = append(s.diffs, d)
	} else if s.Agreed != nil {
		s.Agreed(d)
	}
	return err
}

// descend handles a path that is a folder on at least one side. With carried,
// the upper folder itself is as it was when it was carried into the base.
func (s *Scan) descend(d Diff, upper, base *tree.Dir, depth int, opaque, carried bool) error {
	_, name := tree.Split(d.Path)
	var upperSub, baseSub *tree.Dir
	var err error
	if d.New.IsDir() {
		if upperSub, err = upper.Sub(name); tree.Gone(err) {
			return nil
		} else if err != nil {
			return tree.Fail(d.Path, err)
		}
		defer upperSub.Close()
	}
	if d.Old.IsDir() {
		if baseSub, err = base.Sub(name); err != nil && !tree.Gone(err) {
			return tree.Fail(d.Path, err)
		}
		defer baseSub.Close()
	}
	if !d.New.IsDir() {
		err := s.folder(nil, baseSub, d.Path, depth+1, true)
		s.diffs = append(s.diffs, d)
		return err
	}
	before := len(s.diffs)
	if !d.Old.IsDir() || d.Old.Perm() != d.New.Perm() && !carried {
		s.diffs = append(s.diffs, d)
	}
	if !opaque && baseSub != nil {
		opaque = IsOpaque(upperSub)
	}
	err = s.folder(upperSub, baseSub, d.Path, depth+1, opaque)
	if carried && !d.Old.IsDir() && len(s.diffs) == before+1 {
		s.diffs = s.diffs[:before] // The base has lost it since, and nothing new needs it.
	}
	return err
}
