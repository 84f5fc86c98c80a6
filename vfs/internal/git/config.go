package git

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// A setting is one line of a config file. Its key is section.name in lower
// case, without any subsection.
type setting struct{ key, value string }

type config []setting

const maxConfigBytes = 4 << 20

func tooLarge(config string) bool { return tree.Lstat(config).Size > maxConfigBytes }

// CheckConfig refuses a repository whose own config is too large to be read.
func (r Repo) CheckConfig() error {
	if path := r.Common + "/config"; r.Dir != "" && tooLarge(path) {
		return fmt.Errorf("%q is over %d MiB, the most that is read to learn what git would run; remove the sections of old branches", path, maxConfigBytes>>20)
	}
	return nil
}

// readConfig reads one file, without what it includes.
func readConfig(path string) config {
	data, _ := readFile(path, maxConfigBytes) // git cannot use what is unreadable either.
	return parseConfig(string(data))
}

// get gives the last value of key.
func (c config) get(key string) string {
	value := ""
	for _, s := range c {
		if s.key == key {
			value = s.value
		}
	}
	return value
}

func parseConfig(text string) config {
	var c config
	var section string
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for {
		switch text = strings.TrimLeft(text, " \t\r\n"); {
		case text == "":
			return c
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			section, text = parseSection(text[1:])
		default:
			end := strings.IndexAny(text, "= \t\n#;")
			if end < 0 {
				end = len(text)
			}
			s := setting{key: section + "." + strings.ToLower(text[:end]), value: "true"}
			text = strings.TrimLeft(text[end:], " \t")
			if strings.HasPrefix(text, "=") {
				s.value, text = parseValue(text[1:])
			}
			c = append(c, s)
		}
	}
}

func parseSection(text string) (name, rest string) {
	end := strings.IndexAny(text, " \t.]")
	if end < 0 {
		return "", ""
	}
	quoted := false
	for i := end; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ']' && !quoted:
			return strings.ToLower(text[:end]), text[i+1:]
		}
	}
	return "", ""
}

func parseValue(text string) (value, rest string) {
	var out []byte
	var quoted, comment bool
	keep := 0 // the length without trailing space
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n':
			return string(out[:keep]), text[i+1:]
		case comment:
		case !quoted && (c == '#' || c == ';'):
			comment = true
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if len(out) > 0 {
				out = append(out, c)
			}
		case c == '"':
			quoted, keep = !quoted, len(out)
		case c == '\\' && i+1 < len(text):
			i++
			if n := strings.IndexByte("ntb", text[i]); n >= 0 {
				out = append(out, "\n\t\b"[n])
			} else if text[i] != '\n' {
				out = append(out, text[i])
			}
			keep = len(out)
		default:
			out = append(out, c)
			keep = len(out)
		}
	}
	return string(out[:keep]), ""
}

// inertConfig reports whether a config file holds nothing but what git init
// writes and an identity. It accepts only the plainest syntax, so that git
// cannot read the file differently.
func inertConfig(data []byte) bool {
	if bytes.ContainsAny(data, "\\\r\x00") {
		return false
	}
	section := ""
	for line := range strings.Lines(string(data)) {
		switch line = strings.Trim(line, " \t\n"); line {
		case "":
			continue
		case "[core]", "[extensions]", "[user]":
			section = line
			continue
		}
		name, _, _ := strings.Cut(line, " = ")
		switch section + strings.ToLower(name) {
		case "[core]repositoryformatversion", "[core]filemode", "[core]bare", "[core]logallrefupdates",
			"[core]ignorecase", "[core]precomposeunicode", "[core]symlinks",
			"[extensions]objectformat", "[user]name", "[user]email":
		case "[extensions]refstorage":
			if !strings.HasSuffix(line, " = files") && !strings.HasSuffix(line, " = reftable") {
				return false
			}
		default:
			return false
		}
	}
	return true
}
