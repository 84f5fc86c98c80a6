package filetool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/guest/wire"
)

const defaultHeadLimit = 250

// A search is one Grep call.
type search struct {
	mode    string
	scanner *scanner
	filter  *filter
	page    *pager
	skipped skipped

	// root is the path as the call wrote it, which results start with. realRoot
	// and cwd are absolute and free of links, for matching rules against.
	root, realRoot, cwd string
	single              bool // root is a file

	printer           *printer // for content
	counter           counter  // for the other two modes
	files             newest   // for files_with_matches
	matches, matching int      // for count: the totals of matches and of files
}

func grep(req *wire.FileGrep, budget int) (wire.FileReply, error) {
	s, err := newSearch(req, budget)
	if err != nil {
		return wire.FileReply{}, err
	}
	var info fs.FileInfo
	if s.root, info, err = searchRoot(req.Path); err != nil {
		return wire.FileReply{}, err
	}
	if info.IsDir() {
		err = s.searchTree()
	} else if err = checkRegular(info); err == nil {
		s.single = true
		if err = s.searchFile(s.root); errors.Is(err, errPieces) || errors.Is(err, errTooMany) || s.found() {
			s.skipped.add(s.root, err)
			err = nil
		}
	}
	if err != nil {
		return wire.FileReply{}, cannot("search", cmp.Or(s.root, "."), err)
	}
	return s.reply(), nil
}

func newSearch(req *wire.FileGrep, budget int) (*search, error) {
	pattern, err := compile(req)
	if err != nil {
		return nil, err
	}
	s := &search{mode: cmp.Or(req.Mode, wire.GrepFiles), scanner: newScanner(pattern, req.Multiline)}
	if s.filter, err = newFilter(req.Glob, req.Type); err != nil {
		return nil, err
	}
	// No more entries than bytes can be shown, so the budget stands for "all".
	limit := *cmp.Or(req.HeadLimit, new(defaultHeadLimit))
	if limit <= 0 || limit > budget {
		limit = budget
	}
	s.page = &pager{out: newListing(budget), offset: max(0, req.Offset), limit: limit}
	switch s.mode {
	case wire.GrepFiles:
		s.counter.first = true
		s.files.keep = s.page.offset + limit + 1
	case wire.GrepCount:
		if req.OnlyMatching {
			s.counter.each = pattern.re
		}
	case wire.GrepContent:
		s.printer = &printer{
			page: s.page, re: pattern.re, only: req.OnlyMatching,
			numbers: req.LineNumbers == nil || *req.LineNumbers,
			before:  max(0, min(*cmp.Or(req.Before, &req.Context), maxContext)),
			after:   max(0, *cmp.Or(req.After, &req.Context)),
		}
	default:
		return nil, fmt.Errorf("output_mode %q is unknown", s.mode)
	}
	return s, nil
}

func (s *search) searchTree() error {
	cwd, err := os.Getwd()
	if err == nil {
		s.cwd, err = filepath.EvalSymlinks(cwd)
	}
	root := s.root
	if !filepath.IsAbs(root) {
		if err != nil {
			return err
		}
		root = join(s.cwd, root)
	}
	if s.realRoot, err = filepath.EvalSymlinks(root); err != nil {
		return err
	}
	return s.walk("", inheritedIgnores(s.realRoot, s.cwd))
}

// walk searches the folder rel below the root, in order of name. Like ripgrep
// it follows no symbolic link.
func (s *search) walk(rel string, ig ignores) error {
	entries, err := readDir(join(s.root, rel))
	ig = ig.enter(join(s.realRoot, rel), func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	})
	for _, e := range entries {
		if s.mode == wire.GrepContent && s.page.full {
			break
		}
		name := join(rel, e.Name())
		path, abs := join(s.root, name), join(s.realRoot, name)
		switch {
		case !e.IsDir() && !e.Type().IsRegular(), isRepositoryData(e.Name()):
		case !s.filter.allows(e.IsDir(), name, strings.TrimPrefix(abs, s.cwd+"/"), strings.TrimPrefix(path, "/"), abs[1:]):
		case ig.ignored(abs, e.IsDir()):
		case e.IsDir():
			s.skipped.add(path, s.walk(name, ig))
		default:
			if err := s.searchFile(path); !errors.Is(err, errBinary) {
				s.skipped.add(path, err)
			}
		}
	}
	return err
}

func (s *search) searchFile(path string) error {
	f, info, err := openListed(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	if s.mode == wire.GrepContent {
		if s.single {
			path = ""
		}
		s.printer.begin(path)
		return s.scanner.scan(f, s.printer)
	}
	s.counter.n = 0
	err = s.scanner.scan(f, &s.counter)
	switch {
	case s.counter.n == 0:
	case s.mode == wire.GrepFiles:
		s.files.add(path, info.ModTime())
	default:
		s.matching++
		s.matches += s.counter.n
		s.page.add(fmt.Sprintf("%s:%d", path, s.counter.n))
	}
	return err
}

func (s *search) found() bool { return s.page.seen > 0 || s.files.total > 0 }

func (s *search) reply() wire.FileReply {
	out := s.page.out
	if s.mode == wire.GrepFiles {
		for _, f := range s.files.sorted() {
			s.page.add(f.path)
		}
		if s.files.total > 0 {
			out.lines = slices.Insert(out.lines, 0, "Found "+counted(s.files.total, "file"))
		}
		s.page.finish("No files found")
	} else {
		if s.matches > 0 {
			out.note(fmt.Sprintf("Found %s across %s.", counted(s.matches, "total occurrence"), counted(s.matching, "file")))
		}
		s.page.finish("No matches found")
	}
	s.skipped.report(out)
	return out.reply()
}
