package tool

import (
	"fmt"
	"slices"
	"strings"
)

// A language says how RunCode runs one kind of source.
type language struct {
	name, aliases string
	// programs are the interpreters or compilers to look for, best first.
	programs string
	// file is the source's name. It must not shadow a module of the user's.
	file string
	// run is shell text. $bin is the program found, $src the source and $dir a
	// temporary folder.
	run string
}

var languages = [...]language{
	{
		// A real file gives tracebacks their lines and multiprocessing a module to import.
		name: "python", aliases: "py python3", programs: "python3 python", file: "cordon_code.py",
		run: `PYTHONPATH=.${PYTHONPATH:+:$PYTHONPATH} PYTHONDONTWRITEBYTECODE=1 "$bin" -u "$src"`,
	},
	{name: "javascript", aliases: "js node nodejs mjs cjs", programs: "node nodejs", file: "code.js", run: runJavaScript},
	{name: "typescript", aliases: "ts", programs: "node nodejs", file: "code.ts", run: stripTypes + runJavaScript},
	{name: "bash", aliases: "shell", programs: "bash", file: "code.sh", run: `"$bin" "$src"`},
	{name: "sh", aliases: "posix", programs: "sh", file: "code.sh", run: `"$bin" "$src"`},
	{
		// The overlay puts the file in the current folder for the compiler alone, so
		// that it may import internal packages. "go run" would hide the exit status.
		name: "go", aliases: "golang", programs: "go", file: "code.go",
		run: `printf '{"Replace": {"cordon_code.go": "%s"}}' "$(printf %s "$src" | sed 's/[\\"]/\\&/g')" >"$dir/overlay.json" &&
"$bin" build -overlay "$dir/overlay.json" -o "$dir/code" cordon_code.go && "$dir/code"`,
	},
	{
		name: "c", programs: "cc gcc clang", file: "code.c",
		run: `"$bin" -O1 -pthread -iquote . -o "$dir/code" "$src" -lm && "$dir/code"`,
	},
	{
		name: "cpp", aliases: "c++ cxx cc", programs: "c++ g++ clang++", file: "code.cpp",
		run: `"$bin" -std=gnu++2a -O1 -pthread -iquote . -o "$dir/code" "$src" && "$dir/code"`,
	},
	{
		name: "rust", aliases: "rs", programs: "rustc", file: "code.rs",
		run: `"$bin" --edition 2021 -C opt-level=1 -C debug-assertions -o "$dir/code" "$src" && "$dir/code"`,
	},
	{name: "ruby", aliases: "rb", programs: "ruby", file: "cordon_code.rb", run: `"$bin" -I. "$src"`},
	{name: "perl", aliases: "pl", programs: "perl", file: "code.pl", run: `"$bin" -I. "$src"`},
}

// script takes a language's name, programs, file and run text.
const script = `unset bin dir src
for bin in %[2]s ''; do command -v "$bin" >/dev/null 2>&1 && break; done
if [ -z "$bin" ]; then
	echo 'RunCode: cannot run %[1]s: no program on PATH is named %[5]s' >&2
	exit 127
fi
dir=$(mktemp -d "${TMPDIR:-/tmp}/runcode.XXXXXX" 2>/dev/null || mktemp -d /tmp/runcode.XXXXXX) || exit
case $dir in /*) ;; *) dir=$PWD/$dir ;; esac
trap 'rm -rf "$dir"' EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM
src=$dir/%[3]s
cat >"$src" || exit
exec </dev/null
%[4]s
`

// Script returns a POSIX shell script that reads Code from its standard input,
// runs it in the current folder and exits with its status, or with 127 if the
// language is not installed. Its files go in a temporary folder that it removes.
func (r RunCode) Script() string {
	l := findLanguage(r.Language)
	if l.name == "" {
		return "echo 'RunCode: unknown language' >&2; exit 127\n"
	}
	return fmt.Sprintf(script, l.name, l.programs, l.file, l.run, strings.ReplaceAll(l.programs, " ", " or "))
}

// findLanguage returns the zero language for an unknown name.
func findLanguage(name string) language {
	name = foldLanguage(name)
	for _, l := range &languages {
		if l.name == name || slices.Contains(strings.Fields(l.aliases), name) {
			return l
		}
	}
	return language{}
}

func foldLanguage(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// languageName accepts more than the known languages, as a policy can register others.
func languageName(name string) error {
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789+#._-"
	if folded := foldLanguage(name); folded == "" || len(folded) > 64 || strings.Trim(folded, letters) != "" {
		return fmt.Errorf("must be the name of a language, such as python or javascript, not %.60q", name)
	}
	return nil
}

// Check says why Script cannot run the language, or returns nil.
func (r RunCode) Check() error {
	var names []string
	for _, l := range &languages {
		names = append(names, l.name)
	}
	if err := oneOf(names...)(r.Language); err != nil {
		return fmt.Errorf("input.language %w", err)
	}
	return nil
}
