package tool

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cordon-run/cordon/sandbox"
)

var validInputs = []struct {
	name, input string
	want        Input
}{
	{"Bash", `{"command": "echo \"}\\ud800 \ud83d\ude00 \ufffd"}`, Bash{Command: "echo \"}\\ud800 😀 \uFFFD"}},
	{"Bash", `{"command":"", "timeout":null, "allowed_domains":[ ]}`, Bash{}},
	{"Bash", `{"command":"a", "timeout":1e999}`, Bash{Command: "a", Timeout: 100 * 365 * 24 * time.Hour}},
	{
		"Bash", `{"command":"a","timeout":5000.0,"description":"d","run_in_background":true,"dangerouslyDisableSandbox":true,"allowed_domains":["a" , "b"]}`,
		Bash{Command: "a", Timeout: 5 * time.Second, Background: true, Unsandboxed: true, Domains: []string{"a", "b"}},
	},
	{
		"Read", `{"file_path":"f","offset":2.0,"limit":1e2,"pages":"1","allow_large":true}`,
		File{sandbox.FileRequest{Read: &sandbox.FileRead{Path: "f", Offset: 2, Limit: 100, Pages: "1", AllowLarge: true}}},
	},
	{"Write", `{"file_path":"f","content":"\u0000"}`, File{sandbox.FileRequest{Write: &sandbox.FileWrite{Path: "f", Content: "\x00"}}}},
	{
		"Edit", `{"file_path":"f","old_string":"a","new_string":"","replace_all":true}`,
		File{sandbox.FileRequest{Edit: &sandbox.FileEdit{Path: "f", Old: "a", ReplaceAll: true}}},
	},
	{"Glob", `{"pattern":"*","path":"p"}`, File{sandbox.FileRequest{Glob: &sandbox.FileGlob{Pattern: "*", Path: "p"}}}},
	{
		"Grep", `{"pattern":"a","path":"p","glob":"g","type":"go","output_mode":"count","-A":0,"-B":2,"-C":3,"-n":false,"-i":true,"-o":true,"head_limit":0,"offset":4,"multiline":true}`,
		File{sandbox.FileRequest{Grep: &sandbox.FileGrep{
			Pattern: "a", Path: "p", Glob: "g", Type: "go", Mode: sandbox.GrepCount, After: new(0), Before: new(2), Context: 3,
			LineNumbers: new(false), IgnoreCase: true, OnlyMatching: true, HeadLimit: new(0), Offset: 4, Multiline: true,
		}}},
	},
	{"RunCode", `{"language":"C++","code":"x","timeout":0.5}`, RunCode{Language: "cpp", Code: "x", Timeout: time.Millisecond}},
	{"RunCode", `{"language":" Lua5.4","code":"x"}`, RunCode{Language: "lua5.4", Code: "x"}},
	{
		"Wasm", `{"module":"a.wasm","args":["","b"],"stdin":"\u0000","timeout":7,"description":"d"}`,
		Wasm{Module: "a.wasm", Args: []string{"", "b"}, Stdin: "\x00", Timeout: 7 * time.Millisecond},
	},
	{"ReadOutput", `{"artifact":"a","offset":5000000000,"limit":9}`, ReadOutput{Artifact: "a", Offset: 5e9, Limit: 9}},
	{"JobOutput", `{"job":"j","wait":20}`, JobOutput{Job: "j", Wait: 20 * time.Millisecond}},
	{"JobKill", `{"job":1}`, JobKill{Job: "1"}},
}

var invalidInputs = []struct{ name, input, want string }{
	{"Bash", `{"command":"a","timeout":"5"}`, "input.timeout must be a number of milliseconds, not a string"},
	{"Bash", `{"command":"a","timeout":-1}`, "input.timeout must not be negative"},
	{"Bash", `{"command":["ls"]}`, "input.command must be a string, not an array"},
	{"Bash", `{"command":null}`, "input.command is required"},
	{"Bash", ``, "input.command is required"},
	{"Bash", `"ls"`, "input must be a JSON object, not a string"},
	{"Bash", `{"command":"a",}`, "at byte 16"},
	{"Bash", `{"command":"a","comm\u0061nd":"b"}`, "input.command is a duplicate"},
	{"Bash", `{"Command":"a"}`, "input.Command is not a field of Bash; did you mean command?"},
	{"Bash", `{"cmd":"a"}`, "did you mean command?"},
	{"Bash", `{"colour":"a"}`, "of Bash. The fields are command, timeout"},
	{"Bash", `{"command":"a\u0000"}`, "input.command has a NUL"},
	{"Bash", `{"command":"\ud800\u0041"}`, `input.command has the lone surrogate \ud800`},
	{"Bash", `{"command":"\udc00"}`, "lone surrogate"},
	{"Bash", `{"command":"a","run_in_background":"true"}`, "input.run_in_background must be true or false, not a string"},
	{"Bash", `{"command":"a","allowed_domains":["a",null]}`, "input.allowed_domains item 2 must be a string, not null"},
	{"Write", "{\"file_path\":\"f\",\"content\":\"\xff\"}", "input.content is not valid UTF-8"},
	{"Write", `{"file_path":"f"}`, "input.content is required"},
	{"Read", `{"path":"f"}`, "did you mean file_path?"},
	{"Read", `{"file_path":""}`, "input.file_path must not be empty"},
	{"Read", `{"file_path":"f","limit":1.5}`, "input.limit must be a whole number"},
	{"Edit", `{"old_str":"f"}`, "did you mean old_string?"},
	{"Grep", `{"pattern":"a","output_mode":"lines"}`, "input.output_mode must be one of files_with_matches, content, count"},
	{"RunCode", `{"language":"print(1)","code":""}`, "input.language must be the name of a language"},
	{"RunCode", `{"language":" ","code":""}`, "input.language must be the name of a language"},
	{"Wasm", `{"args":[]}`, "input.module is required"},
	{"Wasm", `{"path":"a.wasm"}`, "did you mean module?"},
	{"Wasm", `{"module":"a.wasm","args":"-v"}`, "input.args must be an array of strings, not a string"},
	{"Wasm", `{"module":"a.wasm","args":["a","\u0000"]}`, "input.args item 2 has a NUL"},
	{"bash", `{}`, `"bash" is an unknown tool; did you mean Bash? The tools are Bash, Read`},
	{"Raed", `{}`, "did you mean Read?"},
	{"WebFetch", `{}`, "unknown tool. The tools are"},
}

func TestParse(t *testing.T) {
	for _, c := range validInputs {
		if got, err := Parse(c.name, []byte(c.input)); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s %s gave %+v, %v", c.name, c.input, got, err)
		}
	}
	for _, c := range invalidInputs {
		if got, err := Parse(c.name, []byte(c.input)); got != nil || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s gave %v, want %s", c.name, c.input, err, c.want)
		}
	}
}

func TestOnlyAnUnknownNameIsErrUnknown(t *testing.T) {
	for name, want := range map[string]bool{"Resize": true, "Bash": false} {
		if _, err := Parse(name, []byte(`{"width":1}`)); err == nil || errors.Is(err, ErrUnknown) != want {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestCheckNamesTheLanguagesOfLinux(t *testing.T) {
	if err := (RunCode{Language: "cobol"}).Check(); err == nil || !strings.Contains(err.Error(), "input.language must be one of python, javascript") {
		t.Errorf("cobol gave %v", err)
	}
	if err := (RunCode{Language: "python"}).Check(); err != nil {
		t.Error(err)
	}
}

func TestParseEnvelope(t *testing.T) {
	got, err := ParseEnvelope([]byte(` {"type":"tool_use","caller":{"id":"no"},"id":12,"name":"Bash","input":{"a":["}"]},"changes":true} `))
	if want := (Envelope{ID: "12", Name: "Bash", Input: []byte(`{"a":["}"]}`), Changes: true}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, c := range []struct{ line, id, want string }{
		{`hello`, "", "not valid JSON"},
		{`[]`, "", "must be a JSON object, not an array"},
		{`{"id":"a","name":"Bash","input":{`, "a", "at byte 33"},
		{`{"id":"a","name":"Bash"} {}`, "a", "at byte 26"},
		{`{"name":5,"id":"a"}`, "a", "name must be a string, not a number"},
		{`{"id":"a","Name":"Bash"}`, "a", "name is required"},
		{`{"id":"a","name":"Read","name":"Bash"}`, "a", "name is a duplicate"},
		{`{"id":"a","name":"Bash","changes":1}`, "a", "changes must be true or false"},
		{`{"id":{},"name":"Bash"}`, "", "id must be a string"},
	} {
		if got, err := ParseEnvelope([]byte(c.line)); got.ID != c.id || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave ID %q and %v, want %s", c.line, got.ID, err, c.want)
		}
	}
}

func TestOversizedCallsAreRefusedWithoutLines(t *testing.T) {
	input := `{"command":"` + strings.Repeat("x", MaxCall) + `"}`
	_, inputErr := Parse("Bash", []byte(input))
	_, lineErr := ParseEnvelope([]byte(`{"input":` + input + `}`))
	for _, err := range []error{inputErr, lineErr} {
		if long, ok := errors.AsType[*TooLongError](err); !ok || long.Field != "input.command" {
			t.Errorf("got %v", err)
		}
	}
}

// FuzzParse checks that errors stay short and printable, and that an accepted
// command is the one that encoding/json sees.
func FuzzParse(f *testing.F) {
	add := func(name, input string) { f.Add([]byte(`{"id":"1","name":"` + name + `","input":` + input + `}`)) }
	for _, c := range validInputs {
		add(c.name, c.input)
	}
	for _, c := range invalidInputs {
		add(c.name, c.input)
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var in Input
		e, err := ParseEnvelope(line)
		if err == nil {
			in, err = Parse(e.Name, e.Input)
		}
		for _, err := range []error{err, tooLong(line)} {
			if err != nil && (len(err.Error()) > 2000 || !utf8.ValidString(err.Error())) {
				t.Fatalf("error %q", err)
			}
		}
		if err == nil && !json.Valid(line) {
			t.Fatal("invalid JSON was accepted")
		}
		if bash, ok := in.(Bash); ok {
			var want struct{ Command string }
			if err := json.Unmarshal(e.Input, &want); err != nil || bash.Command != want.Command {
				t.Fatalf("got %q, want %q (%v)", bash.Command, want.Command, err)
			}
		}
	})
}
