package tool

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cordon-run/cordon/sandbox"
)

// A Description is a tool as a model is told of it.
type Description struct {
	Name, Description string
	InputSchema       json.RawMessage
	ReadOnly          bool
}

// A property is one field of a schema. It keeps to the keywords that every API takes.
type property struct {
	name        string
	required    bool
	Type        string            `json:"type,omitempty"`
	Description string            `json:"description,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Minimum     *int              `json:"minimum,omitempty"`
	Items       *property         `json:"items,omitempty"`
	AnyOf       []json.RawMessage `json:"anyOf,omitempty"`
}

func str(name, about string) property {
	return property{name: name, Type: "string", Description: about}
}

func flag(name, about string) property {
	return property{name: name, Type: "boolean", Description: about}
}

func whole(name, about string) property {
	return property{name: name, Type: "integer", Description: about, Minimum: new(0)}
}

func (p property) needed() property {
	p.required = true
	return p
}

// object keeps the properties in order, which is the one that models write them in.
func object(properties ...property) json.RawMessage {
	var members, required []string
	for _, p := range properties {
		if members = append(members, fmt.Sprintf("%q:%s", p.name, encode(p))); p.required {
			required = append(required, p.name)
		}
	}
	return fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":%s,"additionalProperties":false}`, strings.Join(members, ","), encode(required))
}

// ObjectSchema completes a declared tool's schema with what APIs insist on.
func ObjectSchema(schema json.RawMessage) json.RawMessage {
	var keys map[string]json.RawMessage
	if json.Unmarshal(schema, &keys) != nil || keys == nil {
		keys = map[string]json.RawMessage{}
	}
	if string(keys["type"]) == `"object"` && keys["properties"] != nil {
		return schema
	}
	if keys["type"] = json.RawMessage(`"object"`); keys["properties"] == nil {
		keys["properties"] = json.RawMessage(`{}`)
	}
	return encode(keys)
}

// Describe lists the built-in tools.
func Describe() []Description {
	file := str("file_path", "The file: absolute, or relative to the current folder.").needed()
	timeout := whole("timeout", "Milliseconds after which to stop it. This can shorten the session's limit, but not extend it.")
	purpose := str("description", "A few words on what it is for, for a person who reviews the call.")
	job := str("job", "The job's id, such as job-1.").needed()
	mode := str("output_mode", "files_with_matches (the default) lists files, content shows matching lines, and count counts them in each file.")
	mode.Enum = []string{sandbox.GrepFiles, sandbox.GrepContent, sandbox.GrepCount}
	var names []string
	for _, l := range &languages {
		names = append(names, l.name)
	}
	return []Description{
		{"Bash", "Run a bash command in a Linux sandbox that has the project at /workspace. The current folder carries over to the next call; " +
			"variables do not. There is no terminal and no input, so pass flags that turn prompts off. Long output is cut in the middle, " +
			"and ReadOutput pages through all of it. The network reaches only the hosts that the policy allows.", object(
			str("command", "The command, which may have several lines.").needed(), timeout, purpose,
			flag("run_in_background", "Return a job id at once, for a server or long work. A job has no time limit but its own timeout."),
			flag("open_stdin", "With run_in_background, keep the job's standard input open for JobInput."),
		), false},
		{"Read", "Read a text file, with its lines numbered, or look at a PNG, JPEG, GIF or WebP image. " +
			"It gives up to 2,000 lines, and says where to continue if there are more.", object(
			file, whole("offset", "The first line to show, counted from 1."), whole("limit", "How many lines to show."),
		), true},
		{"Write", "Create a file or replace all of its content. Missing folders are made. To change a part of a file, use Edit.", object(
			file, str("content", "The whole of the new content.").needed(),
		), false},
		{"Edit", "Replace text in a file. old_string must be in the file exactly once, as Read shows it but without the line numbers. " +
			"The file keeps its encoding and line endings.", object(
			file, str("old_string", "The text to replace, with enough around it to be unique.").needed(),
			str("new_string", "The text to put in its place.").needed(), flag("replace_all", "Replace every match."),
		), false},
		{"Glob", "List up to 100 files whose paths match a pattern, newest first.", object(
			str("pattern", "A pattern with *, **, ?, [a-z] or {a,b}. *.go matches in one folder, and **/*.go at any depth.").needed(),
			str("path", "The folder to search. By default it is the current one."),
		), true},
		{"Grep", "Search the content of files for a regular expression. Binary files, and those that git ignores, are left out.", object(
			str("pattern", "A regular expression in RE2 syntax, which has no look-around or backreferences.").needed(),
			str("path", "The file or folder to search. By default it is the current folder."),
			str("glob", "Search only files that match, such as *.{ts,tsx}. A leading ! excludes."),
			str("type", "Search only one type of file, such as go, py or js."), mode,
			whole("-A", "Lines to show after each match, in content mode."),
			whole("-B", "Lines to show before each match, in content mode."),
			whole("-C", "Lines to show on both sides of each match, in content mode."),
			flag("-n", "Show line numbers, in content mode. On by default."), flag("-i", "Ignore case."),
			flag("-o", "Show only the part of a line that matches."), flag("multiline", "Let a match span lines, and . match a newline."),
			whole("head_limit", "The most entries to return: 250 by default, and 0 for all."), whole("offset", "How many entries to skip."),
		), true},
		{"RunCode", "Run a program from its source, in the current folder of the sandbox, without leaving the source there. " +
			"Only what it prints comes back, and only files last from one call to the next.", object(
			str("language", "One of "+strings.Join(names, ", ")+", or a language that the policy adds.").needed(),
			str("code", "The whole program.").needed(), timeout, purpose,
		), false},
		{"Wasm", "Run a WebAssembly module (WASI preview 1) that is in the workspace. It sees /workspace, and has no network.", object(
			str("module", "The path of the .wasm file.").needed(),
			property{name: "args", Type: "array", Description: "Its arguments.", Items: &property{Type: "string"}},
			str("stdin", "Its standard input."), timeout, purpose,
		), false},
		{"ReadOutput", "Page through output that was too long for an earlier result, or through any other artifact.", object(
			str("artifact", "The id that the result gave.").needed(),
			whole("offset", "The byte to start at, counted from 0."), whole("limit", "The most bytes to return."),
		), true},
		{"JobOutput", "Get what a background job has printed since you last asked and, if it has ended, its exit code.", object(
			job, whole("wait", "Milliseconds to wait for the job to end first."),
		), true},
		{"JobInput", "Write to the standard input of a background job that was started with open_stdin. JobOutput reads its answer.", object(
			job, str("input", "The text to send, exactly. End a line with a newline."), flag("close", "End the input after that."),
		), false},
		{"JobKill", "End a background job with all its processes, and get the rest of its output.", object(job), false},
		describeMessage(),
		describeArtifact(),
	}
}
