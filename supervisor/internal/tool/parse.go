package tool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon-run/cordon/sandbox"
)

// A decoder fills the given fields from a call's input.
type decoder func(...field) error

var tools = [...]struct {
	name  string
	parse func(decoder) (Input, error)
}{
	{"Bash", parseBash},
	{"Read", parseRead},
	{"Write", parseWrite},
	{"Edit", parseEdit},
	{"Glob", parseGlob},
	{"Grep", parseGrep},
	{"RunCode", parseRunCode},
	{"Wasm", parseWasm},
	{"ReadOutput", parseReadOutput},
	{"JobOutput", parseJobOutput},
	{"JobInput", parseJobInput},
	{"JobKill", parseJobKill},
	{MessageTool, parseMessage},
	{ArtifactTool, parseArtifact},
}

// ErrUnknown marks a name that no built-in tool has.
var ErrUnknown = errors.New("unknown tool")

// Parse decodes the input of the named tool. Names match exactly, null means
// absent, and a field that the tool does not have is an error.
func Parse(name string, input json.RawMessage) (Input, error) {
	if len(input) > MaxCall {
		e := &TooLongError{Field: "input"}
		if m, ok := cutMember(input[:MaxCall]); ok {
			e.Field += "." + plain(m.key)
		}
		return nil, e
	}
	var names []string
	for _, t := range &tools {
		if t.name != name {
			names = append(names, t.name)
			continue
		}
		in, err := t.parse(func(fields ...field) error { return decode(name, input, fields...) })
		if err != nil {
			return nil, err
		}
		return in, nil
	}
	return nil, fmt.Errorf("name %.60q is an %w%s The tools are %s", name, ErrUnknown, suggest(name, names), strings.Join(names, ", "))
}

func parseBash(decode decoder) (Input, error) {
	var in Bash
	err := decode(
		required("command", longText(&in.Command, noNUL)),
		optional("timeout", milliseconds(&in.Timeout)),
		optional("description", longText(new(string))),
		optional("run_in_background", boolean(&in.Background)),
		optional("open_stdin", boolean(&in.OpenStdin)),
		optional("dangerouslyDisableSandbox", boolean(&in.Unsandboxed)),
		optional("allowed_domains", textList(&in.Domains, 100, atMost(maxText))),
	)
	if err == nil && in.OpenStdin && !in.Background {
		err = errors.New("input.open_stdin needs run_in_background; otherwise give the input with a pipe or a here-document")
	}
	return in, err
}

func filePath(to *string) field { return required("file_path", text(to, notEmpty, noNUL)) }

func lineCount(to *int) setter  { return count(to, "lines") }
func entryCount(to *int) setter { return count(to, "entries") }

func parseRead(decode decoder) (Input, error) {
	in := new(sandbox.FileRead)
	return File{sandbox.FileRequest{Read: in}}, decode(
		filePath(&in.Path),
		optional("offset", lineCount(&in.Offset)),
		optional("limit", lineCount(&in.Limit)),
		optional("pages", text(&in.Pages)),
		optional("allow_large", boolean(&in.AllowLarge)),
	)
}

func parseWrite(decode decoder) (Input, error) {
	in := new(sandbox.FileWrite)
	return File{sandbox.FileRequest{Write: in}}, decode(
		filePath(&in.Path),
		required("content", longText(&in.Content)),
	)
}

func parseEdit(decode decoder) (Input, error) {
	in := new(sandbox.FileEdit)
	return File{sandbox.FileRequest{Edit: in}}, decode(
		filePath(&in.Path),
		required("old_string", longText(&in.Old)),
		required("new_string", longText(&in.New)),
		optional("replace_all", boolean(&in.ReplaceAll)),
	)
}

func parseGlob(decode decoder) (Input, error) {
	in := new(sandbox.FileGlob)
	return File{sandbox.FileRequest{Glob: in}}, decode(
		required("pattern", longText(&in.Pattern, atMost(maxPattern), notEmpty, noNUL)),
		optional("path", text(&in.Path, noNUL)),
	)
}

func parseGrep(decode decoder) (Input, error) {
	in := new(sandbox.FileGrep)
	var short int
	err := decode(
		required("pattern", longText(&in.Pattern, atMost(maxPattern))),
		optional("path", text(&in.Path, noNUL)),
		optional("glob", longText(&in.Glob, atMost(maxPattern), noNUL)),
		optional("type", text(&in.Type)),
		optional("output_mode", text(&in.Mode, oneOf(sandbox.GrepFiles, sandbox.GrepContent, sandbox.GrepCount))),
		optional("-A", given(&in.After, lineCount)),
		optional("-B", given(&in.Before, lineCount)),
		optional("-C", lineCount(&short)),
		optional("context", lineCount(&in.Context)),
		optional("-n", given(&in.LineNumbers, boolean)),
		optional("-i", boolean(&in.IgnoreCase)),
		optional("-o", boolean(&in.OnlyMatching)),
		optional("head_limit", given(&in.HeadLimit, entryCount)),
		optional("offset", entryCount(&in.Offset)),
		optional("multiline", boolean(&in.Multiline)),
	)
	if in.Context == 0 {
		in.Context = short
	}
	return File{sandbox.FileRequest{Grep: in}}, err
}

func parseRunCode(decode decoder) (Input, error) {
	var in RunCode
	err := decode(
		required("language", text(&in.Language, languageName)),
		required("code", longText(&in.Code)),
		optional("timeout", milliseconds(&in.Timeout)),
		optional("description", longText(new(string))),
	)
	in.Language = cmp.Or(findLanguage(in.Language).name, foldLanguage(in.Language))
	return in, err
}

func parseWasm(decode decoder) (Input, error) {
	var in Wasm
	err := decode(
		required("module", text(&in.Module, notEmpty, noNUL)),
		optional("args", textList(&in.Args, 10000, noNUL)),
		optional("stdin", longText(&in.Stdin)),
		optional("timeout", milliseconds(&in.Timeout)),
		optional("description", longText(new(string))),
	)
	return in, err
}

func parseReadOutput(decode decoder) (Input, error) {
	var in ReadOutput
	err := decode(
		required("artifact", text(&in.Artifact, notEmpty)),
		optional("offset", count(&in.Offset, "bytes")),
		optional("limit", count(&in.Limit, "bytes")),
	)
	return in, err
}

func parseJobOutput(decode decoder) (Input, error) {
	var in JobOutput
	err := decode(
		required("job", identifier(&in.Job)),
		optional("wait", milliseconds(&in.Wait)),
	)
	return in, err
}

func parseJobInput(decode decoder) (Input, error) {
	var in JobInput
	err := decode(
		required("job", identifier(&in.Job)),
		optional("input", longText(&in.Text)),
		optional("close", boolean(&in.Close)),
	)
	return in, err
}

func parseJobKill(decode decoder) (Input, error) {
	var in JobKill
	err := decode(required("job", identifier(&in.Job)))
	return in, err
}
