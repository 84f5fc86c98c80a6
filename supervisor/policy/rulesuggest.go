package policy

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/policy/internal/pattern"
	"github.com/cordon-run/cordon/supervisor/policy/internal/shell"
)

// Suggest returns the Match of few and narrow allow rules that cover the calls,
// sorted. What only a rule for every command could cover, such as `$CMD`, stays uncovered.
func Suggest(calls []Call) []string {
	s := suggestion{rules: map[string]bool{}, files: map[string]map[string]bool{"Read": {}, "Edit": {}, "Wasm": {}, uploadTool: {}}}
	for _, call := range calls {
		s.add(call)
	}
	for tool, names := range s.files {
		for _, glob := range gatherFiles(slices.Sorted(maps.Keys(names))) {
			s.rules[tool+"("+glob+")"] = true
		}
	}
	var rules []Rule
	for _, match := range slices.Sorted(maps.Keys(s.rules)) {
		if _, fault := compileRule(Rule{Action: Allow, Match: match}); fault == nil {
			rules = append(rules, Rule{Action: Allow, Match: match})
		}
	}
	return withoutRedundant(rules, calls)
}

// withoutRedundant drops the rules that others include, if Decide agrees that nothing is lost.
func withoutRedundant(rules []Rule, calls []Call) []string {
	all, err := NewClassifier(Policy{Rules: rules})
	if err != nil {
		return nil
	}
	l := all.layers[0]
	others := []rivals{newRivals(l)}
	var fewer []Rule
	for _, r := range l.rules {
		if l.shadow(r, others) == "" {
			fewer = append(fewer, r.Rule)
		}
	}
	if few, err := NewClassifier(Policy{Rules: fewer}); err == nil && !slices.ContainsFunc(calls, func(c Call) bool {
		return few.Decide(c).Action != Allow && all.Decide(c).Action == Allow
	}) {
		rules = fewer
	}
	var matches []string
	for _, r := range rules {
		matches = append(matches, r.Match)
	}
	return matches
}

type suggestion struct {
	rules map[string]bool
	// files holds globs for each tool whose rules take a path.
	files map[string]map[string]bool
}

func (s *suggestion) add(call Call) {
	switch {
	case call.isShell():
		s.script(call)
	case call.Tool == "RunCode":
		s.rules["RunCode("+call.Language+")"] = true
	case call.Tool == "Edit" || call.Tool == "Write":
		s.file("Edit", call, call.Path)
	case isFileTool(call.Tool):
		s.file("Read", call, call.Path)
	case call.Tool == uploadTool:
		s.file(uploadTool, call, call.Path)
	case call.Tool == artifactTool && len(call.Args) > 0:
		s.rules[artifactTool+"("+call.Args[0]+")"] = true
		for _, file := range call.fileCalls() {
			s.add(file)
		}
	case call.Tool == "Wasm":
		s.file("Wasm", call, call.Module)
	case !isFollowUp(call.Tool):
		s.rules[call.String()] = true
	}
}

func (s *suggestion) script(call Call) {
	script := (&subject{Call: call}).script()
	needed := slices.DeleteFunc(slices.Clone(script.Commands), func(c *shell.Command) bool { return c.Transparent })
	if len(needed) == 0 {
		needed = script.Commands
	}
	for _, c := range needed {
		if text := commandPattern(c); text != "" {
			s.rules["Bash("+text+")"] = true
		}
	}
	for _, f := range script.Files {
		switch {
		case f.Operand || f.IsScratch() && !call.locate(f.Path).inWorkspace():
		case f.Write:
			s.file("Edit", call, f.Path)
		default:
			s.file("Read", call, f.Path)
		}
	}
}

// commandPattern keeps the words that say what a command does, and leaves its other arguments open.
func commandPattern(c *shell.Command) string {
	words, variables := c.Plain()
	if !pattern.Known(words[variables]) && !strings.Contains(words[variables], "=") {
		return ""
	}
	name, args := path.Base(words[variables]), words[variables+1:]
	among := func(list string) bool { return slices.Contains(strings.Fields(list), name) }
	keep, open := 0, true
	switch {
	case among("sh bash dash zsh source . node ruby perl php deno npx uvx bunx") || strings.HasPrefix(name, "python"):
		// An interpreter does whatever its first operand says.
		keep = 1 + slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		if keep == 0 || args[0] == "-" {
			keep, open = len(args), false
		}
	case among("rm dd chmod chown kill curl wget ssh scp rsync nc sudo doas su env export eval"):
		keep, open = len(args), false
	case among("git go cargo npm pnpm yarn bun pip pip3 uv poetry bundle make just docker podman kubectl helm gh aws gcloud terraform apt apt-get mvn gradle gradlew dotnet systemctl"):
		keep = 1 + slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		if keep == 0 {
			keep, open = len(args), false
		} else if keep < len(args) && (among("gh aws gcloud") || slices.Contains(strings.Fields("run exec compose tool mod pip"), args[keep-1])) {
			keep++
		}
	}
	var out []string
	for _, word := range words[:variables+1+keep] {
		pieces := strings.Split(pattern.Fill(word, pattern.Any), pattern.Any)
		for i, piece := range pieces {
			if piece != "" || len(pieces) == 1 {
				pieces[i] = pattern.Quote(piece)
			}
		}
		out = append(out, strings.Join(pieces, "*"))
	}
	if len(out) > variables+1 && !pattern.Known(args[0]) && pattern.FirstHole(args[0]) == 0 && open {
		return "" // It would be `sh *` or `git *`.
	}
	if open && !strings.Contains(words[variables], "=") {
		out = append(out, "*")
	}
	return strings.Join(out, " ")
}

func (s *suggestion) file(tool string, call Call, name string) {
	at := call.locate(name)
	prefix, name := "//", at[atRoot][0]
	if at.inWorkspace() {
		prefix, name = "./", at[atWorkspace][0]
	}
	if hole := pattern.FirstHole(name); hole == 0 && !at.inWorkspace() {
		return
	} else if hole >= 0 {
		name = name[:max(0, strings.LastIndexByte(name[:hole], '/'))]
	}
	if name == "" {
		s.files[tool][prefix+"**"] = true
	} else {
		s.files[tool][prefix+escapeGlob(name)] = true
	}
}

// gatherFiles replaces the files of a top folder of the workspace, if there are
// several, by the deepest folder that holds them all.
func gatherFiles(names []string) []string {
	var globs []string
	folders := map[string][]string{}
	for _, name := range names {
		if top, _, nested := strings.Cut(name[2:], "/"); nested && name[0] == '.' {
			folders[top] = append(folders[top], name)
		} else {
			globs = append(globs, name)
		}
	}
	for _, files := range folders {
		dir := files[0]
		for slices.ContainsFunc(files, func(name string) bool { return !strings.HasPrefix(name+"/", dir+"/") }) {
			dir = dir[:strings.LastIndexByte(dir, '/')]
		}
		if len(files) > 1 {
			dir += "/**"
		}
		globs = append(globs, dir)
	}
	return globs
}
