package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/cordon-run/cordon/supervisor/policy/internal/yamldoc"
)

const (
	maxFileFaults = 20
	// maxFileItems bounds each list: rules, tests, hosts.
	maxFileItems = 10000
	maxFileValue = 8192
)

// A fileReader takes values from a file's tree as they are written, and goes on
// after a fault, so that one run shows them all.
type fileReader struct {
	name   string
	doc    *yamldoc.Doc
	faults FileErrors
}

// A fileField reads the value of one key.
type fileField struct {
	key  string
	read fileValue
}

// A fileValue reads a node, which messages call what.
type fileValue func(n *yaml.Node, what string)

func (r *fileReader) fault(n *yaml.Node, format string, args ...any) {
	if !r.full() {
		r.faults = append(r.faults, &FileError{File: r.name, Line: n.Line, Column: n.Column, Message: fmt.Sprintf(format, args...)})
	}
}

func (r *fileReader) full() bool { return len(r.faults) > maxFileFaults }

func (r *fileReader) err() error {
	if len(r.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(r.faults, func(a, b *FileError) int { return a.Line - b.Line })
	if r.full() {
		r.faults[maxFileFaults] = &FileError{File: r.name, Message: "there are more faults; mend these first"}
	}
	return r.faults
}

// pairs visits a mapping. A section whose lines are all commented out is empty.
func (r *fileReader) pairs(n *yaml.Node, what, example string, visit func(key, value *yaml.Node)) {
	if yamldoc.IsNull(n) {
		return
	}
	if n.Kind != yaml.MappingNode {
		r.fault(n, "%s must have keys and values, with a space after each colon, as in %s", what, example)
		return
	}
	lines := map[string]int{}
	for i := 0; i < len(n.Content) && !r.full(); i += 2 {
		key := n.Content[i]
		switch line, again := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			r.fault(key, "a key must be a word; put a value that has brackets in quotes")
		case again:
			r.fault(key, `%.60q is already on line %d; merge the two, or put "- " before it if it begins another item`, key.Value, line)
		default:
			lines[key.Value] = key.Line
			visit(key, n.Content[i+1])
		}
	}
}

func (r *fileReader) fields(n *yaml.Node, what, example string, fields ...fileField) {
	r.pairs(n, what, example, func(key, value *yaml.Node) {
		if i := slices.IndexFunc(fields, func(f fileField) bool { return f.key == key.Value }); i >= 0 {
			fields[i].read(value, key.Value)
			return
		}
		var keys []string
		for _, f := range fields {
			keys = append(keys, f.key)
		}
		r.fault(key, "%.60q is not a key of %s; %s", key.Value, what, fileKeyHint(key.Value, what, keys))
	})
}

func (r *fileReader) items(n *yaml.Node, what, example string, visit func(*yaml.Node)) {
	switch {
	case yamldoc.IsNull(n):
	case n.Kind == yaml.ScalarNode && example == "":
		r.fault(n, "%s must be a list; write [%.80q], with a comma between items", what, n.Value)
	case n.Kind != yaml.SequenceNode:
		r.fault(n, `%s must be a list; begin each item with "- "%s`, what, example)
	case len(n.Content) > maxFileItems:
		r.fault(n, "%s has %d items, and may have %d; use patterns that each cover more", what, len(n.Content), maxFileItems)
	default:
		for _, item := range n.Content {
			if !r.full() {
				visit(item)
			}
		}
	}
}

// text reads a single value, and gives it to take.
func (r *fileReader) text(take func(text, what string) error) fileValue {
	return func(n *yaml.Node, what string) {
		switch {
		case n.Kind != yaml.ScalarNode:
			r.fault(n, `%s must be a single value; put it in quotes if it has ": " or brackets`, what)
		case yamldoc.IsNull(n) || strings.TrimSpace(n.Value) == "":
			r.fault(n, "%s is empty; give it a value, or remove it", what)
		case len(n.Value) > maxFileValue:
			r.fault(n, "%s is over %d bytes long; shorten it", what, maxFileValue)
		case n.Style == 0 && strings.IndexAny(n.Value, yamldoc.CurlyQuotes) == 0:
			r.fault(n, `%s is in curly quotes, which YAML takes as part of it; type straight ones (")`, what)
		case r.doc.Cut(n) != "":
			r.fault(n, "YAML ends %.60q at the %q that follows it; put the whole value in quotes", n.Value, r.doc.Cut(n))
		default:
			if err := take(n.Value, what); err != nil {
				r.fault(n, "%v", err)
			}
		}
	}
}

func (r *fileReader) str(to *string) fileValue {
	return r.text(func(text, _ string) error {
		*to = strings.TrimSpace(text)
		return nil
	})
}

// list reads a list of single values, each as canonical spells it.
func (r *fileReader) list(to *[]string, canonical func(string) (string, error)) fileValue {
	item := r.text(func(text, _ string) error {
		text, err := canonical(text)
		*to = append(*to, text)
		return err
	})
	return func(n *yaml.Node, what string) {
		r.items(n, what, "", func(n *yaml.Node) { item(n, "an item of "+what) })
	}
}

// hostPath makes a path absolute. A relative one starts at the file's folder.
func (r *fileReader) hostPath(name string) (string, error) {
	name = strings.TrimSpace(name)
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(r.name), name)
	}
	return filepath.Abs(name)
}

// some refuses an empty list where that reads as "none" and would mean "all".
func (r *fileReader) some(list fileValue) fileValue {
	return func(n *yaml.Node, what string) {
		if yamldoc.IsNull(n) || n.Kind == yaml.SequenceNode && len(n.Content) == 0 {
			r.fault(n, "%s is empty, which would impose nothing; list at least one item, or remove the key", what)
		}
		list(n, what)
	}
}

func fileChoice[T ~string](r *fileReader, to *T, choices ...T) fileValue {
	return r.text(func(text, what string) (err error) {
		*to, err = fileChoose(text, what, choices...)
		return err
	})
}

func fileChoose[T ~string](text, what string, choices ...T) (T, error) {
	var names []string
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(text), string(choice)) {
			return choice, nil
		}
		names = append(names, string(choice))
	}
	hint := "write " + strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
	if near := fileNearest(text, names); near != "" {
		hint = fmt.Sprintf("did you mean %q?", near)
	}
	return "", fmt.Errorf("%s cannot be %.60q; %s", what, text, hint)
}

func (r *fileReader) flag(to *bool) fileValue {
	return r.text(func(text, what string) error {
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			*to = true
		case "false", "no", "off":
			*to = false
		default:
			return fmt.Errorf("%s cannot be %.60q; write true or false", what, text)
		}
		return nil
	})
}

func (r *fileReader) count(to *int) fileValue {
	return r.text(func(text, what string) (err error) {
		*to, err = parseFileCount(text, what)
		return err
	})
}

func parseFileCount(text, what string) (int, error) {
	n, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimSpace(text), ".0"), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s cannot be %.60q; write a whole number in digits alone, such as 500", what, text)
	}
	return int(n), nil
}

func (r *fileReader) size(to *int64, least int64) fileValue {
	return r.text(func(text, what string) (err error) {
		if *to, err = ParseSize(text); err == nil && *to < least {
			return fmt.Errorf("%s is %s, and must be at least %s, written with its unit", what, FormatSize(*to), FormatSize(least))
		}
		return err
	})
}

func (r *fileReader) duration(to *time.Duration, least time.Duration, want string) fileValue {
	return r.text(func(text, what string) (err error) {
		if *to, err = ParseDuration(text); err == nil && *to < least {
			return fmt.Errorf("%s is %v, and must be %s", what, *to, want)
		}
		return err
	})
}
