package tool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cordon-run/cordon/sandbox"
)

// Shell is a call of Anthropic's bash tool. A Restart comes before any Command.
type Shell struct {
	Command string
	Restart bool
	// Timeout is zero unless a hook sets one.
	Timeout time.Duration
}

// As gives a restart alone as a JobKill: it only ends processes, and must always be possible.
func (s Shell) As() (string, json.RawMessage) {
	if s.Restart && s.Command == "" {
		return "JobKill", json.RawMessage(`{"job":"bash"}`)
	}
	return "Bash", bashInput(s.Command)
}

// With implements Native.
func (s Shell) With(input json.RawMessage) (Native, error) {
	if name, _ := s.As(); name != "Bash" {
		_, err := Parse(name, input)
		return s, err
	}
	in, err := parseAsBash(input)
	s.Command, s.Timeout = in.Command, in.Timeout
	return s, err
}

func parseShell(decode decoder) (Native, error) {
	var in Shell
	var command *string
	err := decode(
		optional("command", given(&command, func(to *string) setter { return longText(to, noNUL) })),
		optional("restart", boolean(&in.Restart)),
	)
	if command != nil {
		in.Command = *command
	} else if err == nil && !in.Restart {
		err = errors.New(`input.command is required by bash, unless "restart" is true`)
	}
	return in, err
}

func parseEditor(decode decoder) (Native, error) {
	var command, path string
	var fileText, old, replacement, insertText *string
	var line *int
	var view sandbox.FileRead
	anyText := func(to *string) setter { return longText(to) }
	err := decode(
		required("command", text(&command, noUndo, oneOf("view", "create", "str_replace", "insert"))),
		required("path", text(&path, notEmpty, noNUL)),
		optional("view_range", lineRange(&view)),
		optional("file_text", given(&fileText, anyText)),
		optional("old_str", given(&old, anyText)),
		optional("new_str", given(&replacement, anyText)),
		optional("insert_line", given(&line, lineCount)),
		optional("insert_text", given(&insertText, anyText)),
	)
	lacks := func(name string) (Native, error) { return nil, fmt.Errorf("input.%s is required by %s", name, command) }
	request := sandbox.FileRequest{Editor: true}
	switch insertText = cmp.Or(insertText, replacement); { // Before 2025-07-28, insert used new_str.
	case err != nil:
		return nil, err
	case command == "view":
		view.Path, request.Read = path, &view
	case command == "create" && fileText == nil:
		return lacks("file_text")
	case command == "create":
		request.Write = &sandbox.FileWrite{Path: path, Content: *fileText}
	case command == "str_replace" && (old == nil || *old == ""):
		return lacks("old_str")
	case command == "str_replace":
		request.Edit = &sandbox.FileEdit{Path: path, Old: *old, New: *cmp.Or(replacement, new(string))}
	case line == nil:
		return lacks("insert_line")
	case insertText == nil:
		return lacks("insert_text")
	default:
		request.Insert = &sandbox.FileInsert{Path: path, Line: *line, Text: *insertText}
	}
	return File{request}, nil
}

func noUndo(command string) error {
	if command == "undo_edit" {
		return errors.New("cannot be undo_edit, as no earlier version is kept; reverse the edit with str_replace")
	}
	return nil
}

// lineRange takes a first and a last line, where -1 is the file's last.
func lineRange(to *sandbox.FileRead) setter {
	return func(raw []byte) error {
		var pair []json.RawMessage
		var last int
		valid := json.Unmarshal(raw, &pair) == nil && len(pair) == 2 && lineCount(&to.Offset)(pair[0]) == nil && to.Offset > 0
		switch {
		case valid && string(pair[1]) == "-1":
			to.AllowLarge = true
		case valid && lineCount(&last)(pair[1]) == nil && last >= to.Offset:
			to.Limit = last - to.Offset + 1
		default:
			return errors.New("must be a first line, from 1, and a last that is not before it, as in [1, 50]; -1 is the end")
		}
		return nil
	}
}
