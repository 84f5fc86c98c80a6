package filetool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// readDir lists a folder by name. An empty dir is the current folder.
func readDir(dir string) ([]fs.DirEntry, error) { return os.ReadDir(cmp.Or(dir, ".")) }

// searchRoot returns the path to search, written so that names joined to it
// are as short as they can be, and what is there.
func searchRoot(path string) (string, fs.FileInfo, error) {
	path = expandHome(path)
	info, err := os.Stat(cmp.Or(path, "."))
	if err != nil {
		return "", nil, cannot("search", cmp.Or(path, "."), err)
	}
	if rest, ok := strings.CutPrefix(path+"/", "./"); ok {
		path = strings.Trim(rest, "/")
	}
	return path, info, nil
}

// isRepositoryData reports whether name is a version control system's own.
func isRepositoryData(name string) bool {
	return name == ".git" || name == ".hg" || name == ".svn" || name == ".jj"
}

// skipped counts the paths that a search had to pass over, so that their lack
// of matches is not taken for a fact.
type skipped struct {
	count int
	first string
}

func (s *skipped) add(path string, err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return
	}
	if s.count++; s.count == 1 {
		s.first = fmt.Sprintf("%s: %v", cmp.Or(path, "."), cause(err))
	}
}

func (s *skipped) report(out *listing) {
	if s.count > 0 {
		out.note(fmt.Sprintf("[%s could not be searched in full. The first: %s]", counted(s.count, "path"), s.first))
	}
}

// newest keeps the most recently modified of any number of files.
type newest struct {
	keep  int
	total int
	files []datedFile
}

type datedFile struct {
	path     string
	modified time.Time
}

func (n *newest) add(path string, modified time.Time) {
	n.total++
	if n.files = append(n.files, datedFile{path, modified}); len(n.files)/2 > n.keep {
		n.files = n.sorted()
	}
}

// sorted returns the kept files, newest first and then by name.
func (n *newest) sorted() []datedFile {
	slices.SortFunc(n.files, func(a, b datedFile) int {
		return cmp.Or(b.modified.Compare(a.modified), strings.Compare(a.path, b.path))
	})
	return n.files[:min(len(n.files), n.keep)]
}
