package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"go.yaml.in/yaml/v4"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/sandbox"
)

func sampleFile(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/file-" + name + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func parsedFile(t *testing.T, text string) Policy {
	t.Helper()
	p, err := Parse("/p/policy.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func inUTF16(text string, bigEndian bool) string {
	var data []byte
	for _, u := range utf16.Encode([]rune("\ufeff" + text)) {
		if bigEndian {
			u = u>>8 | u<<8
		}
		data = append(data, byte(u), byte(u>>8))
	}
	return string(data)
}

func inJSON(t testing.TB, text string) string {
	t.Helper()
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	data, err := json.MarshalIndent(value, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestFileEveryKey(t *testing.T) {
	got := parsedFile(t, sampleFile(t, "full"))
	if line := got.EgressLine(got.Egress.Verdict("a.example.org", 443)); line != 27 {
		t.Errorf("the entry is on line %d", line)
	}
	got.hostLines = nil
	api := []string{"api.example.com"}
	want := Policy{
		Default: Ask, Mode: Plan, Tier: sandbox.MicroVM, Image: "base", Images: []string{"base", "node"}, Only: []string{"src/**"},
		Limits: Limits{Timeout: 90 * time.Second, Memory: 512 << 20, CPUs: 0.5, Pids: 64, Disk: 1 << 30, Output: 2048, Require: true},
		Rules: []Rule{
			{
				Action: Allow, Match: "Bash(npm install *)", Reason: "Installs run scripts.", Tier: sandbox.MicroVM, Image: "node",
				Limits: Limits{Timeout: 10 * time.Minute}, Egress: []string{"preset:npm"}, Line: 13,
			},
			{Action: Ask, Match: "Bash(make *)", Line: 19},
			{Action: Deny, Match: "Read(.env)", Line: 20},
		},
		Hooks:  []Hook{{Tools: []string{"Bash"}, Command: []string{"./check.sh", "--level", "3.10"}, Timeout: 5 * time.Second, Line: 22}},
		Brakes: Brakes{CallsPerHour: 600, Repeats: 3},
		Egress: &netpolicy.Policy{
			Mode: netpolicy.Report, Allow: api, Ask: []string{"*.example.org"}, Deny: []string{"10.0.0.0/8"},
			Hosts:  map[string]string{"db.internal": "127.0.0.1"},
			HTTP:   []netpolicy.HTTPRule{{Host: api[0], Allow: []string{"GET /v1/**"}, Deny: []string{"/v1/admin/**"}}},
			Limits: netpolicy.Limits{Connections: 100, Bytes: 1 << 30, Idle: 10 * time.Minute}, Roots: []string{"/p/corp.pem"},
		},
		Wasm: Wasm{
			Interpreters: []Interpreter{{"python", Module{
				Path: "/p/python.wasm", Args: []string{"-c", "{code}"}, Env: []string{"PYTHONHOME=/usr/local"}, Folders: map[string]string{"/usr/local/lib": "/p/lib"},
			}}},
			Tools: []WasmTool{{Name: "Resize", Description: "Resizes.", Schema: []byte("{}"), Module: Module{Path: "/p/resize.wasm"}}},
		},
		Secrets: []Secret{{Name: "A", FromEnv: "TOKEN", Hosts: api}, {Name: "B", FromFile: "/p/token.txt", Hosts: api}},
		Audit:   Audit{Keep: 90 * 24 * time.Hour, MaxSize: 1 << 30},
		Tests: []Test{
			{Call: "Read(.env)", Expect: Deny, Tier: sandbox.MicroVM, Line: 44}, {Host: "a.example.org", Expect: Ask, Line: 45},
			{Host: api[0], Request: "GET /v1/admin/users", Expect: Deny, Line: 46},
		},
		File: "/p/policy.yaml",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestFileDefaults(t *testing.T) {
	want := Default()
	want.File, want.Limits.Pids = "/p/policy.yaml", 9
	if got := parsedFile(t, "version: 1\nlimits: {pids: 9}\nrules:\n#  - deny: Bash\nbrakes:\n"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if parsedFile(t, "version: 1\negress:\n").Egress == nil {
		t.Error("an empty egress section counts as none, so a ceiling with one would rule out no host")
	}
}

func TestFileFormsMeanTheSame(t *testing.T) {
	clean := sampleFile(t, "example")
	hash := func(text string) string {
		_, hash, err := parseAndHash("p.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return hash
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": crlf, "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE": inUTF16(crlf, false), "UTF-16BE": inUTF16(clean, true),
		"JSON": inJSON(t, clean), "markers": "---\n# note\n---\n" + clean + "...\n---\n",
		"typed": strings.NewReplacer("2m,", "2 minutes,", "2GiB", "2048 MB", "4GiB", "4 gigabytes", "default: allow", "default: Allow", "[api.example.com", `[" API.Example.com. "`).Replace(clean),
	} {
		if hash(text) != hash(clean) {
			t.Errorf("%s means something else", name)
		}
	}
	p := parsedFile(t, `{"version":1,"rules":[{"reason":"\ud83d\ude00 \\ud83d a\/b","deny":"Bash"}]}`)
	if got := p.Rules[0].Reason; got != `😀 \ud83d a/b` {
		t.Errorf("JSON's escapes give %q", got)
	}
}

func TestFileFaults(t *testing.T) {
	const v = "version: 1\n"
	for _, c := range [][3]string{
		{"", "1:1", "is empty"},
		{"# only\n", "1:1", "is empty"},
		{"- a\n", "1:1", "keys and values"},
		{"default: deny\n", "1:1", "version is missing"},
		{"version: 2\nnovel: 1\n", "1:10", "upgrade Cordon"},
		{"version: one\n", "1:10", `write "version: 1"`},
		{v + "dafault: deny\n", "2:1", `did you mean "default"?`},
		{v + "default: dney\n", "2:10", `did you mean "deny"?`},
		{v + "default:\n", "2:9", "default is empty"},
		{v + "default: deny\ndefault: allow\n", "3:1", "already on line 2"},
		{v + "default:deny\ntier: microvm\n", "2:1", "colon and a space"},
		{v + "memory: 1G\n", "2:1", `under "limits:"`},
		{v + "tier: contaner\n", "2:7", "container"},
		{v + "only: []\n", "2:7", "impose nothing"},
		{v + "only: [../x]\n", "2:8", "cannot hold .."},
		{v + "image: a\nimages: [b]\n", "2:8", "not among images"},
		{v + "limits: {mem: 1G}\n", "2:10", `did you mean "memory"?`},
		{v + "limits: {memory: 512}\n", "2:18", "with its unit"},
		{v + "limits: {timeout: 0}\n", "2:19", "more than zero"},
		{v + "limits: {pids: -1}\n", "2:16", "whole number"},
		{v + "limits:\n\tpids: 1\n", "3:1", "tab"},
		{v + "limits:\n\u00a0\u00a0pids: 1\n", "3:1", "no-break"},
		{v + "audit: {keep: 90}\n", "2:15", "at least a day"},
		{v + "rules:\n  deny: Bash\n", "3:3", "must be a list"},
		{v + "rules:\n  - Bash(ls)\n", "3:5", "- deny: Bash"},
		{v + "rules:\n  - deny: [Bash, Read]\n", "3:11", "one pattern"},
		{v + "rules:\n  - deny: Bash\n    allow: Read\n", "4:12", "already has deny"},
		{v + "rules:\n  - deny: Bash\n  - reason: x\n", "4:5", `remove the "-"`},
		{v + "rules:\n  - deny: Bash\n   reason: x\n", "4:4", "line it up"},
		{v + "rules:\n  - deny: Bash\n      reason: x\n", "4:7", "does not line up"},
		{v + "rules:\n  - deny: bash(ls)\n", "3:11", "write Bash(ls)"},
		{v + "rules:\n  - deny: \"Read(é[a)\"\n", "3:18", "bracket"},
		{v + "rules:\n  - deny: Bash(git\u00a0push)\n", "3:19", "U+00A0"},
		{"{\"version\": 1,\n  // note\n  \"tier\": \"microvm\"\n}", "2:3", "comments begin with #"},
		{"// note\n{\"version\": 1}", "1:1", "comments begin with #"},
		{"version:\u00a01\ntier: microvm\n", "1:9", "no-break"},
		{"```yaml\n" + v + "```\n", "1:1", "Markdown"},
		{v + "rules:\n  - deny: Bash(echo #x)\n", "3:11", `at the "#"`},
		{v + "rules:\n  - deny: Bash(echo a: b)\n", "3:22", "whole value in quotes"},
		{v + "rules:\n  - deny: “Bash(ls)”\n", "3:11", "curly quotes"},
		{v + "rules:\n  - deny: \"Bash(ls)\n", "3:11", "never closed"},
		{v + "rules:\n  - deny: \"Bash(a\\.b)\"\n", "3:18", "backslash"},
		{v + "hooks:\n  - command: ./check.sh\n", "3:14", `write ["./check.sh"]`},
		{v + "hooks:\n  - {tools: [Bsah], command: [x]}\n", "3:14", `did you mean "Bash"?`},
		{v + "hooks:\n  - timeout: 1s\n", "3:5", "no command"},
		{v + "egress:\n  allow: [*.example.org]\n", "3:11", `quotes: "*.example.org"`},
		{v + "egress:\n  allow:\n    - *\n", "4:7", `quotes: "*"`},
		{v + "egress:\n  allow: [https://a.test/v1]\n", "3:11", `write "a.test:443"`},
		{v + "egress:\n  allow: [a.test\n  deny: []\n", "4:7", "open on line 3"},
		{v + "egress:\n  hosts: {a.test: b.test}\n", "3:19", "not an address"},
		{v + "secrets:\n  A: dummy-value\n", "3:6", "never holds"},
		{v + "secrets:\n  A: {value: dummy-value}\n", "3:7", "never holds"},
		{v + "secrets:\n  A: {from_env: dummy-value, hosts: [a.test]}\n", "3:17", "name of a variable"},
		{v + "secrets:\n  A: {from_env: A}\n", "3:3", "needs hosts"},
		{v + "tests:\n  - {call: Bash(ls)}\n", "3:5", "needs expect"},
		{v + "tests:\n  - {call: Bash(ls), expect: deny}\n", "3:5", "expected deny, and got allow by default"},
		{v + "tests:\n  - {call: Bash(ls), expect: allow, tier: microvm}\n", "3:5", "tier microvm, and got namespace"},
		{v + "egress: {deny: [a.test]}\ntests:\n  - {host: a.test, expect: allow}\n", "4:5", `got deny from "a.test" on line 2`},
		{v + "a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]\n", "2:4", "aliases are not supported"},
		{v + "default: !!str deny\n", "2:10", "tags"},
		{v + "---\ndefault: deny\n", "2:1", "second document"},
		{v + "# caf\xe9\n", "2:6", "save the file as UTF-8"},
		{v + "# note\u2028default: allow\n", "2:7", "U+2028"},
		{"\xff\xfev", "1:1", "damaged UTF-16"},
		{v + "rules: " + strings.Repeat("[", 20) + strings.Repeat("]", 20), "2:23", "more than 16 deep"},
		{strings.Repeat("[", maxFileSize), "1:1", "more than 16 deep"},
		{v + "rules:\n" + strings.Repeat("- deny: Bash\n", maxFileItems+1), "3:1", "may have 10000"},
		{v + strings.Repeat("#", maxFileSize), "0:0", "over 1 MiB"},
	} {
		_, err := Parse("p.yaml", []byte(c[0]))
		faults, _ := errors.AsType[FileErrors](err)
		if len(faults) != 1 || fmt.Sprintf("%d:%d", faults[0].Line, faults[0].Column) != c[1] || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "dummy-value") {
			t.Errorf("%.80q\n gives %v\n want  %s and %s", c[0], err, c[1], c[2])
		}
	}
}

func TestFileReportsSeveralFaults(t *testing.T) {
	_, err := Parse("p.yaml", []byte("version: 1\nteir: microvm\nrules:\n  - deny: Fish(ls)\n  - ask: Write(x)\n"))
	lines := strings.Split(fmt.Sprint(err), "\n")
	if len(lines) != 3 || !strings.HasPrefix(lines[0], "p.yaml:2:1: ") || !strings.HasPrefix(lines[2], "p.yaml:5:10: ") {
		t.Error(err)
	}
	_, err = Parse("p.yaml", []byte("version: 1\nrules:\n"+strings.Repeat("  - x\n", 100)))
	if faults, _ := errors.AsType[FileErrors](err); len(faults) != maxFileFaults+1 || !strings.HasSuffix(err.Error(), "mend these first") {
		t.Error(err)
	}
}

func TestDurationsAsTyped(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30d": 720 * time.Hour, "2 minutes": 2 * time.Minute, "1 hr 30 min": 90 * time.Minute, "1 Week": 168 * time.Hour, "0": 0, "250ms": time.Second / 4, "-1s": -time.Second,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "m", "1 0s", "1m30", "1,5h", "2 months", "1e3s", "999y", "--1s"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

// FuzzFile checks that any file either loads or has its faults placed, and that
// an edit to one that loads adds the rule and changes nothing else.
func FuzzFile(f *testing.F) {
	for _, name := range []string{"example", "full"} {
		f.Add([]byte(sampleFile(f, name)))
		f.Add([]byte(inJSON(f, sampleFile(f, name))))
	}
	f.Add([]byte(inUTF16("version: 1\r\nrules: [deny: Bash, ]", false)))
	f.Add([]byte("version: 1\nrules:\n-\n  deny: >\n   Bash\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Parse("p.yaml", data)
		if err != nil {
			if faults, _ := errors.AsType[FileErrors](err); len(faults) == 0 || faults[0].Line < 1 && len(data) <= maxFileSize {
				t.Fatalf("%#v", err)
			}
			return
		}
		if err := errors.Join(p.Validate(), p.Egress.Validate()); err != nil {
			t.Fatal(err)
		}
		e, err := NewEditor("p.yaml", data)
		if err != nil {
			t.Fatal(err)
		}
		const match = "Bash(never-a-seed: #1)"
		if e.AddRules(Rule{Action: Deny, Match: match}) != nil {
			return
		}
		if found, err := e.RemoveRule(Deny, match); err != nil {
			return
		} else if !found || len(e.Policy().Rules) != len(p.Rules) {
			t.Fatalf("the edit gives %q", e.Bytes())
		}
	})
}
