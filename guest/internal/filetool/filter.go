package filetool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// fileTypes gives the names of each value of Grep's type, and the files it means.
var fileTypes = [...]struct{ names, globs string }{
	{"asm", "*.asm *.s *.S"},
	{"c", "*.c *.h *.H"},
	{"clojure", "*.clj *.cljc *.cljs"},
	{"cmake", "*.cmake CMakeLists.txt"},
	{"config", "*.cfg *.conf *.config *.ini"},
	{"cpp c++", "*.cpp *.cc *.cxx *.C *.h *.hpp *.hh *.hxx *.H *.inl"},
	{"csharp cs", "*.cs"},
	{"css scss", "*.css *.scss"},
	{"csv", "*.csv"},
	{"cuda", "*.cu *.cuh"},
	{"dart", "*.dart"},
	{"docker dockerfile", "*Dockerfile* Containerfile"},
	{"elixir", "*.ex *.exs *.eex *.heex"},
	{"erlang", "*.erl *.hrl"},
	{"fortran", "*.f *.F *.f77 *.f90 *.F90 *.f95"},
	{"go golang", "*.go"},
	{"gradle", "*.gradle *.gradle.kts"},
	{"graphql", "*.graphql *.graphqls"},
	{"groovy", "*.groovy *.gradle"},
	{"h", "*.h *.hh *.hpp"},
	{"haskell", "*.hs *.lhs"},
	{"html", "*.html *.htm *.ejs"},
	{"java", "*.java *.jsp *.properties"},
	{"js javascript jsx", "*.js *.jsx *.mjs *.cjs *.vue"},
	{"json", "*.json"},
	{"jsonl", "*.jsonl"},
	{"julia", "*.jl"},
	{"jupyter", "*.ipynb"},
	{"kotlin kt", "*.kt *.kts"},
	{"less", "*.less"},
	{"lisp", "*.el *.lisp *.lsp *.scm"},
	{"log", "*.log"},
	{"lua", "*.lua"},
	{"make", "[Mm]akefile [Mm]akefile.* GNUmakefile *.mk *.mak"},
	{"md markdown", "*.md *.markdown *.mdx"},
	{"nix", "*.nix"},
	{"objc", "*.m *.h"},
	{"ocaml", "*.ml *.mli"},
	{"perl", "*.pl *.pm *.t"},
	{"php", "*.php *.phtml"},
	{"protobuf proto", "*.proto"},
	{"ps powershell", "*.ps1 *.psd1 *.psm1"},
	{"py python", "*.py *.pyi"},
	{"r", "*.R *.r *.Rmd"},
	{"rst", "*.rst"},
	{"ruby rb", "*.rb *.gemspec *.rake Gemfile Rakefile"},
	{"rust rs", "*.rs"},
	{"sass", "*.sass *.scss"},
	{"scala", "*.scala *.sbt"},
	{"sh bash shell zsh", "*.sh *.bash *.zsh *.ksh *.bashrc .zshrc .profile .bash_profile"},
	{"sql", "*.sql *.psql"},
	{"svelte", "*.svelte"},
	{"svg", "*.svg"},
	{"swift", "*.swift"},
	{"tex", "*.tex *.bib *.cls *.sty"},
	{"tf terraform", "*.tf *.tfvars"},
	{"toml", "*.toml Cargo.lock"},
	{"ts typescript tsx", "*.ts *.tsx *.mts *.cts"},
	{"txt", "*.txt"},
	{"vim", "*.vim .vimrc"},
	{"vue", "*.vue"},
	{"xml", "*.xml *.xsd *.xsl *.xslt"},
	{"yaml yml", "*.yaml *.yml"},
	{"zig", "*.zig"},
}

// A filter chooses files by Grep's glob and type.
type filter struct {
	globs, types []rule
	// selective reports that some glob is not negated, so that files must match one.
	selective bool
}

func newFilter(globs, fileType string) (*filter, error) {
	f := new(filter)
	for _, g := range splitGlobs(globs) {
		if rest, ok := strings.CutPrefix(g, "./"); ok {
			g = "/" + rest
		}
		r := parseRule(g)
		if !doublestar.ValidatePattern(r.pattern) {
			return nil, fmt.Errorf("glob %q is not valid: close each [ and {, or escape it with a backslash", g)
		}
		f.globs, f.selective = append(f.globs, r), f.selective || !r.negated
	}
	if fileType == "" {
		return f, nil
	}
	var known []string
	for _, t := range &fileTypes {
		names := strings.Fields(t.names)
		if known = append(known, names[0]); slices.Contains(names, strings.ToLower(fileType)) {
			for g := range strings.FieldsSeq(t.globs) {
				f.types = append(f.types, parseRule(g))
			}
			return f, nil
		}
	}
	return nil, fmt.Errorf("type %q is unknown; use glob, or one of %s", fileType, strings.Join(known, ", "))
}

// splitGlobs splits a list at spaces and commas that are not escaped or bracketed.
func splitGlobs(list string) []string {
	depth, escaped := 0, false
	var globs []string
	start := 0
	for i, c := range list + " " {
		switch {
		case escaped && i < len(list):
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case i == len(list) || (depth <= 0 && (c == ' ' || c == ',')):
			if i > start {
				globs = append(globs, list[start:i])
			}
			start = i + 1
		}
		escaped = !escaped && c == '\\'
	}
	return globs
}

// allows reports whether to search a file or enter a folder. Callers write
// globs from the search's root, from the current folder or from "/", so paths
// holds each of those spellings.
func (f *filter) allows(isDir bool, paths ...string) bool {
	matches := func(r rule) bool {
		return slices.ContainsFunc(paths, func(p string) bool { return r.matches(p, isDir) })
	}
	if !isDir && f.types != nil && !slices.ContainsFunc(f.types, matches) {
		return false
	}
	for _, r := range slices.Backward(f.globs) {
		if matches(r) {
			return !r.negated
		}
	}
	return isDir || !f.selective
}
