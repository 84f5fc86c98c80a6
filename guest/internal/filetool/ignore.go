package filetool

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A rule is one pattern in the syntax of .gitignore.
type rule struct {
	pattern string
	negated bool
	dirOnly bool
	// anchored rules match the path below the rule's folder; others, the last name.
	anchored bool
	// simple patterns are a plain name, perhaps after a star.
	simple bool
}

func parseRule(pattern string) rule {
	var r rule
	pattern, r.negated = strings.CutPrefix(pattern, "!")
	pattern, r.dirOnly = strings.CutSuffix(pattern, "/")
	r.anchored = strings.Contains(pattern, "/")
	// To git, a/** is what is inside a. To doublestar it is also a itself.
	if strings.HasSuffix(pattern, "/**") {
		pattern += "/*"
	}
	r.pattern = strings.TrimPrefix(pattern, "/")
	r.simple = !r.anchored && !strings.ContainsAny(strings.TrimPrefix(r.pattern, "*"), `*?[{\`)
	return r
}

func (r *rule) matches(path string, isDir bool) bool {
	if r.dirOnly && !isDir {
		return false
	}
	if !r.anchored {
		path = path[strings.LastIndexByte(path, '/')+1:]
	}
	if !r.simple {
		return doublestar.MatchUnvalidated(r.pattern, path)
	}
	if suffix, ok := strings.CutPrefix(r.pattern, "*"); ok {
		return strings.HasSuffix(path, suffix)
	}
	return path == r.pattern
}

// An ignoreFile holds the rules of one file, in front of those that it overrides.
type ignoreFile struct {
	dir   string // the real, absolute folder that the rules apply to, with a final slash
	rules []rule
	outer *ignoreFile
}

// with returns f overridden by the rules in the file at path, if there is one.
func (f *ignoreFile) with(dir, path string) *ignoreFile {
	var rules []rule
	for line := range strings.Lines(strings.TrimPrefix(readSmall(path), "\uFEFF")) {
		line = strings.TrimRight(line, "\r\n")
		trimmed := strings.TrimRight(line, " ")
		if strings.HasSuffix(trimmed, `\`) && trimmed != line {
			trimmed += " "
		}
		if trimmed == "" || trimmed[0] == '#' {
			continue
		}
		if r := parseRule(escapeBraces(trimmed)); doublestar.ValidatePattern(r.pattern) {
			rules = append(rules, r)
		}
	}
	if len(rules) == 0 {
		return f
	}
	return &ignoreFile{dir: join(dir, ""), rules: rules, outer: f}
}

// escapeBraces makes braces the plain characters that they are to git.
func escapeBraces(pattern string) string {
	var b strings.Builder
	escaped := false
	for _, c := range []byte(pattern) {
		if !escaped && (c == '{' || c == '}') {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
		escaped = !escaped && c == '\\'
	}
	return b.String()
}

// decide returns the last rule that matches a real, absolute path, or nil.
func (f *ignoreFile) decide(path string, isDir bool) *rule {
	for ; f != nil; f = f.outer {
		for i := range slices.Backward(f.rules) {
			if f.rules[i].matches(path[len(f.dir):], isDir) {
				return &f.rules[i]
			}
		}
	}
	return nil
}

// ignores is the rules in force in one folder. As in ripgrep, any .ignore
// outranks any .gitignore.
type ignores struct{ plain, git *ignoreFile }

func (ig ignores) ignored(path string, isDir bool) bool {
	r := cmp.Or(ig.plain.decide(path, isDir), ig.git.decide(path, isDir))
	return r != nil && !r.negated
}

// enter adds the rules of dir. has reports whether dir has an entry of some name.
func (ig ignores) enter(dir string, has func(name string) bool) ignores {
	if has(".git") {
		// A repository inside another is not subject to the outer one's rules.
		ig.git = (*ignoreFile)(nil).with(dir, join(gitCommonDir(dir), "info/exclude"))
	}
	if has(".gitignore") {
		ig.git = ig.git.with(dir, join(dir, ".gitignore"))
	}
	if has(".ignore") {
		ig.plain = ig.plain.with(dir, join(dir, ".ignore"))
	}
	return ig
}

// inheritedIgnores returns the rules that root takes from the folders above it:
// up to the top of its repository or, outside one, up to the current folder.
func inheritedIgnores(root, cwd string) ignores {
	var parents []string
	for dir := root; !exists(join(dir, ".git")); {
		if dir == "/" {
			parents = parents[:slices.Index(parents, cwd)+1]
			break
		}
		dir = filepath.Dir(dir)
		parents = append(parents, dir)
	}
	var ig ignores
	for _, dir := range slices.Backward(parents) {
		ig = ig.enter(dir, func(name string) bool { return exists(join(dir, name)) })
	}
	return ig
}

// gitCommonDir finds the repository's data for a work tree. In a submodule or
// a linked work tree, .git is a file that points elsewhere.
func gitCommonDir(top string) string {
	follow := func(from, to string) string {
		if to = strings.TrimSpace(to); filepath.IsAbs(to) {
			return to
		}
		return join(from, to)
	}
	dir := join(top, ".git")
	if to, ok := strings.CutPrefix(readSmall(dir), "gitdir:"); ok {
		dir = follow(top, to)
	}
	return follow(dir, readSmall(join(dir, "commondir")))
}

// readSmall returns the first mebibyte of a regular file, or "".
func readSmall(path string) string {
	f, _, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, 1<<20))
	return string(data)
}
