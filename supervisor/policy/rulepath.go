package policy

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
)

// An anchor is the folder that a path pattern starts from.
type anchor int

const (
	atWorkspace anchor = iota
	atRoot
	atHome
)

// A pathPattern matches paths and all that is below them.
type pathPattern struct {
	anchor anchor
	glob   string
	// needs is a piece of glob that every match holds. It spares most matching.
	needs string
}

// compilePath reads a gitignore-like pattern. If wide, as for deny and ask,
// dir/** matches at any depth.
func compilePath(source string, wide bool) (pathPattern, *RuleError) {
	text := strings.TrimSpace(source)
	switch {
	case text == "":
		return pathPattern{}, faultAt(0, "it is empty; write it like src/** or .env")
	case text[0] == '!':
		return pathPattern{}, faultAt(0, `a pattern cannot be negated; name what it should match, or write \! for the character`)
	case strings.Contains("/"+text+"/", "/../"):
		return pathPattern{}, faultAt(strings.Index(source, ".."), "a pattern cannot hold ..; write an absolute path as //path or ~/path")
	case strings.Count(text, "{") > 4 || strings.Count(text, "**") > 4:
		return pathPattern{}, faultAt(0, "it has more than four ** or {...}; split it into several rules")
	case !doublestar.ValidatePattern(text):
		return pathPattern{}, faultAt(max(0, strings.LastIndexAny(source, `[{}\`)), "a bracket or brace is unmatched or empty; close it, or put a backslash before it")
	case choices(text) > maxChoices:
		return pathPattern{}, faultAt(strings.Index(source, "{"), "its braces give more than %d choices; use a wildcard", maxChoices)
	}
	p, clean := pathPattern{}, path.Clean(text)
	if rest, ok := below(clean, workspaceDir); ok {
		p.glob = rest
	} else if rest, ok := below(clean, "~"); ok {
		p.anchor, p.glob = atHome, rest
	} else if p.glob = strings.TrimPrefix(clean, "/"); strings.HasPrefix(text, "//") {
		p.anchor = atRoot
	} else if name, all := strings.CutSuffix(clean, "/**"); text[0] != '/' && !strings.HasPrefix(text, "./") &&
		name != "." && name != "**" && !strings.Contains(name, "/") && (wide || !all) {
		p.glob = "**/" + clean
	}
	if p.glob == "" || p.glob == "." || p.glob == "**/*" {
		p.glob = "**"
	}
	if !strings.ContainsAny(p.glob, `[{\`) {
		for piece := range strings.FieldsFuncSeq(p.glob, func(r rune) bool { return strings.ContainsRune("*?/", r) }) {
			if len(piece) > len(p.needs) {
				p.needs = piece
			}
		}
	}
	return p, nil
}

// maxChoices bounds the time of a match, which may try each.
const maxChoices = 1024

// choices counts the globs that a valid one stands for.
func choices(glob string) int64 {
	// An open brace has the choices that came before it, and those of its finished alternatives.
	type brace struct{ before, sum int64 }
	var open []brace
	n, class := int64(1), false
	for i := 0; i < len(glob); i++ {
		switch c, last := glob[i], len(open)-1; {
		case c == '\\':
			i++
		case class || c == '[':
			class = c != ']'
		case c == '{':
			open, n = append(open, brace{before: n}), 1
		case c == ',' && last >= 0:
			open[last].sum, n = open[last].sum+n, 1
		case c == '}' && last >= 0:
			open, n = open[:last], open[last].before*(open[last].sum+n)
		}
	}
	return n
}

func (p pathPattern) String() string {
	return [...]string{atWorkspace: "/", atRoot: "//", atHome: "~/"}[p.anchor] + p.glob
}

// forHost is the glob as Paths gives it.
func (p pathPattern) forHost(home string) string {
	switch p.anchor {
	case atRoot:
		return "/" + p.glob
	case atHome:
		return path.Join(escapeGlob(home), p.glob)
	}
	return p.glob
}

func escapeGlob(name string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(name)
}

// below returns name relative to dir, if it is dir or lies in it.
func below(name, dir string) (string, bool) {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(dir, "/"))
	if !ok || rest != "" && rest[0] != '/' {
		return "", false
	}
	return strings.TrimPrefix(rest, "/"), true
}

// A place is a file under every name that it has, relative to each anchor.
type place [atHome + 1][]string

// locate takes a path as a file tool does.
func (c Call) locate(name string) place {
	if rest, ok := below(name, "~"); ok {
		name = path.Join(c.home(), rest)
	} else if !path.IsAbs(name) {
		name = path.Join(c.dir(), name)
	}
	names := []string{path.Clean(name)}
	roots := append([]string{workspaceDir}, c.Roots...)
	var p place
	for _, root := range roots {
		if rest, ok := below(names[0], root); ok && root != "" {
			p[atWorkspace] = []string{rest}
			for _, other := range roots {
				if alias := path.Join(other, rest); other != "" && alias != names[0] {
					names = append(names, alias)
				}
			}
			break
		}
	}
	for _, name := range names {
		p[atRoot] = append(p[atRoot], name[1:])
		if rest, ok := below(name, c.home()); ok {
			p[atHome] = append(p[atHome], rest)
		}
	}
	return p
}

func (p place) inWorkspace() bool { return len(p[atWorkspace]) > 0 }

// matches reports whether the file, or a folder that it lies in, matches.
func (p pathPattern) matches(at place) bool {
	for _, name := range at[p.anchor] {
		if hole := pattern.FirstHole(name); hole >= 0 {
			name = name[:max(0, strings.LastIndexByte(name[:hole], '/'))]
		}
		if p.glob == "**" || name != "" && strings.Contains(name, p.needs) && matchSegments(p.glob, name) {
			return true
		}
	}
	return false
}

// matchSegments matches name and its folders a segment at a time, because
// doublestar backtracks over each **. Braces may span segments, and are left to it.
func matchSegments(glob, name string) bool {
	if strings.Contains(glob, "{") {
		return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name)
	}
	segments := strings.Split(glob, "/")
	// at[i] says that segments[:i] match the names read so far.
	at := make([]bool, len(segments)+1)
	at[0] = true
	spread := func() {
		for i, s := range segments {
			at[i+1] = at[i+1] || at[i] && s == "**"
		}
	}
	spread()
	for part := range strings.SplitSeq(name, "/") {
		for i := len(segments) - 1; i >= 0; i-- {
			if segments[i] != "**" {
				at[i+1] = at[i+1] || at[i] && doublestar.MatchUnvalidated(segments[i], part)
				at[i] = false
			}
		}
		if spread(); at[len(segments)] {
			return true
		}
	}
	return false
}

// leadsTo reports whether a match could lie below the folder.
func (p pathPattern) leadsTo(at place) bool {
	segments := strings.Split(p.glob, "/")
names:
	for _, name := range at[p.anchor] {
		for i, part := range strings.Split(name, "/") {
			if part == "" || !pattern.Known(part) || i == len(segments) || segments[i] == "**" || strings.Contains(segments[i], "{") {
				break
			}
			if !doublestar.MatchUnvalidated(segments[i], part) {
				continue names
			}
		}
		return true
	}
	return false
}

// mayMatch reports whether a path with holes could match. If the workspace
// enforces the pattern anyway, a known extension is taken to settle it.
func (p pathPattern) mayMatch(at place, enforced bool) bool {
	name := at[atRoot][0]
	if pattern.Known(name) {
		return false
	}
	last := path.Base(p.glob)
	if own, ext := path.Ext(name), path.Ext(last); own != "" && pattern.Known(own) && !strings.ContainsAny(ext, "*?[]{}") {
		if namesFiles := ext != "" && ext != last; own != ext && (enforced || namesFiles) {
			return false
		}
	}
	return pattern.FirstHole(name) == 0 || p.leadsTo(at)
}
