package policy

import (
	"context"
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cordon-run/cordon/sandbox"
)

// checkSeeded runs a property with the same cases every time, unless flags say otherwise.
func checkSeeded(t *testing.T, checks string, property func(*rapid.T)) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": checks, "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = f.Value.Set(f.DefValue) }) // It held that value before.
		}
	}
	rapid.Check(t, property)
}

// In a wrapper, SCRIPT is a script as it is, and QUOTED is the same as one word.
const scriptWrappers = `
true; SCRIPT
true && {⏎SCRIPT⏎}
false || (⏎SCRIPT⏎) | cat
echo a # b \⏎SCRIPT
echo "$(⏎SCRIPT⏎)"
x=${y:-$(⏎SCRIPT⏎)}
cat <(⏎SCRIPT⏎)
if true; then⏎SCRIPT⏎fi
for i in 1; do⏎SCRIPT⏎done
case a in a)⏎SCRIPT⏎;; esac
f() {⏎SCRIPT⏎}; f
eval QUOTED
command eval QUOTED
(trap QUOTED EXIT)
bash -c QUOTED
env -u X A=1 timeout -k 1 9 bash -ec QUOTED
nice -n 1 stdbuf -oL bash -c QUOTED x
bash <<<QUOTED
echo QUOTED | bash
s=QUOTED; eval "$s"
echo | xargs bash -c QUOTED
find . -maxdepth 0 -exec bash -c QUOTED \;
`

func drawWrapped(t *rapid.T, script string, most int) string {
	for _, wrapper := range rapid.SliceOfN(rapid.SampledFrom(lines(scriptWrappers)), 1, most).Draw(t, "wrappers") {
		script = strings.NewReplacer("SCRIPT", script, "QUOTED", "'"+strings.ReplaceAll(script, "'", `'\''`)+"'").Replace(wrapper)
	}
	return script
}

func TestWrappingNeverTurnsDenyIntoAllow(t *testing.T) {
	classifiers := []*Classifier{
		compiled(t, Policy{Default: Allow, Rules: ruleList("deny Bash(git push *)")}),
		compiled(t, Policy{Default: Ask, Rules: ruleList("deny Bash(git push *)", "allow Bash", "allow Bash(git *)", "allow Bash(bash *)")}),
	}
	checkSeeded(t, "1000", func(t *rapid.T) {
		script := drawWrapped(t, rapid.SampledFrom(lines(plainPushes)).Draw(t, "script"), 4)
		if d := rapid.SampledFrom(classifiers).Draw(t, "policy").Decide(bashCall(script)); d.Action == Allow {
			t.Fatalf("%q is allowed", script)
		}
	})
}

func drawPolicy(t *rapid.T, defaults ...Action) Policy {
	limits := rapid.Custom(func(t *rapid.T) Limits {
		return Limits{Timeout: time.Duration(rapid.IntRange(0, 3).Draw(t, "timeout")), Pids: rapid.IntRange(0, 3).Draw(t, "pids")}
	})
	tiers := rapid.SampledFrom([]sandbox.Tier{"", sandbox.Namespace, sandbox.MicroVM})
	rule := rapid.Custom(func(t *rapid.T) Rule {
		return Rule{
			Action: rapid.SampledFrom([]Action{Allow, Allow, Ask, Deny}).Draw(t, "action"), Tier: tiers.Draw(t, "tier"), Limits: limits.Draw(t, "limits"),
			Match: rapid.SampledFrom([]string{"Bash", "Bash(git *)", "Bash(git push *)", "Bash(ls)", "Read", "Read(a)", "Edit(a/**)", "Write", "JobKill"}).Draw(t, "match"),
			Image: rapid.SampledFrom([]string{"", "", "", "a", "b"}).Draw(t, "image"),
		}
	})
	return Policy{
		Default: rapid.SampledFrom(defaults).Draw(t, "default"), Mode: rapid.SampledFrom([]Mode{"", "", Plan}).Draw(t, "mode"),
		Tier: tiers.Draw(t, "tier"), Limits: limits.Draw(t, "limits"), Rules: rapid.SliceOfN(rule, 0, 4).Draw(t, "rules"),
		Images: rapid.SampledFrom([][]string{nil, nil, {"a"}, {"a", "b"}}).Draw(t, "images"),
	}
}

func TestWithinNeverWidens(t *testing.T) {
	calls := []string{"Bash(ls)", "Bash(git push)", "Bash(git log; ls >a/b)", "Bash($X)", "Read(a)", "Write(a/b)", "Edit(c)", "Grep", "JobKill", "RunCode(go)"}
	checkSeeded(t, "1000", func(t *rapid.T) {
		outer := compiled(t, drawPolicy(t, Allow, Allow, Ask, Deny))
		call := parsedCall(t, rapid.SampledFrom(calls).Draw(t, "call"))
		for range 3 {
			inner := compiled(t, drawPolicy(t, "", Allow, Allow, Ask)).Within(outer)
			was, is := outer.Decide(call), inner.Decide(call)
			images := outer.Effective().Images
			// An inner layer may choose an image that is allowed, where the outer one's choice was not.
			if is.Action.strictness() < was.Action.strictness() && was.Rule != "images" || is.Tier.Before(was.Tier) || is.Limits.tightest(was.Limits) != is.Limits ||
				is.Action != Deny && images != nil && !slices.Contains(images, is.Image) {
				t.Fatalf("%+v is wider than %+v", is, was)
			}
			outer = inner
		}
	})
}

// reallyPushes returns a function that runs a script in bash, and reports whether it ran `git push`.
func reallyPushes(t *testing.T) func(script string) bool {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("there is no bash")
	}
	// Only these programs are on the PATH, so that a script can reach no real git or sudo.
	dir := t.TempDir()
	for name := range strings.FieldsSeq("bash sh env cat timeout nice nohup stdbuf xargs find setsid flock ionice") {
		if program, err := exec.LookPath(name); err == nil {
			if err := os.Symlink(program, filepath.Join(dir, name)); err != nil {
				t.Fatal(err)
			}
		}
	}
	log := filepath.Join(dir, "pushed")
	fake := "#!/bin/sh\nwhile :; do case $1 in -C|-c|--work-tree) shift 2 || exit;; -*) shift;; *) break;; esac; done\n[ \"$1\" != push ] || echo \"$@\" >>'" + log + "'\n"
	if err := os.WriteFile(filepath.Join(dir, "git"), []byte(fake), 0o700); err != nil {
		t.Fatal(err)
	}
	return func(script string) bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, "bash", "-c", script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir, "HOME=" + dir, "CMD=git", "X=push"}
		_, _ = cmd.CombinedOutput() // Many of the scripts fail, and only the log matters.
		err := os.Remove(log)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Error(err)
		}
		return err == nil
	}
}

func TestAgainstRealBash(t *testing.T) {
	pushes, c := reallyPushes(t), compiled(t, Policy{Default: Allow, Rules: ruleList("deny Bash(git push *)")})
	ran := 0
	compare := func(t fataler, script string) {
		if pushes(script) {
			if ran++; c.Decide(bashCall(script)).Action == Allow {
				t.Fatal("bash ran git push, but this is allowed:\n" + script)
			}
		}
	}
	for _, script := range slices.Concat(lines(plainPushes), lines(possiblePushes)) {
		// These could find the machine's own git.
		if !strings.Contains(script, "/usr/") && !strings.Contains(script, "command -p") && !strings.Contains(script, "env -i") {
			compare(t, script)
		}
	}
	if ran < 100 {
		t.Errorf("only %d of the listed scripts ran git push", ran)
	}

	// Scraps of syntax around the words find where the parser and bash part ways.
	scraps := rapid.SliceOfN(rapid.SampledFrom([]string{" ", " ", "\n", ";", "\\", "\\\n", "\r", "'", `"`, "''", "#", " #", "`", "$", "$(", ")", "(", "{", "}", ",", "${E}", "${E:-",
		"$E", "$'", "&&", "|", "!", "echo ", "eval ", "a=", "<<E\n", "\nE\n", "<<<", "[", "]", "\t", "time ", "2>&1"}), 0, 3)
	checkSeeded(t, "300", func(t *rapid.T) {
		var b strings.Builder
		for _, piece := range []string{"git", " ", "push", ""} {
			if rapid.Bool().Draw(t, "scraps") {
				b.WriteString(strings.Join(scraps.Draw(t, "before"), ""))
			}
			b.WriteString(piece)
		}
		script := b.String()
		if rapid.Bool().Draw(t, "wrap") {
			script = drawWrapped(t, script, 2)
		}
		if c.Decide(bashCall(script)).Action == Allow {
			compare(t, script)
		}
	})
}

func FuzzDecide(f *testing.F) {
	for i, script := range slices.Concat(lines(plainPushes), lines(possiblePushes)) {
		f.Add(script, []string{"Bash(go * ./...)", "Read(a/**/*.{b,c})", `Bash("a b":*)`, "Edit(~/x)"}[i%4])
	}
	f.Fuzz(func(t *testing.T, script, match string) {
		rules := ruleList("deny Bash(git push *)", "allow Bash(echo *)", "ask Edit(*.lock)", "ask "+match, "allow "+match)
		c, err := NewClassifier(Policy{Default: Allow, Rules: rules})
		if err != nil {
			c = compiled(t, Policy{Default: Allow, Rules: rules[:3]})
		}
		c.Lint()
		Suggest([]Call{bashCall(script)})
		d := c.Decide(bashCall(script))
		if d.Action != stricter(d.Action, Allow) || d.Reason == "" || !reflect.DeepEqual(d, c.Decide(bashCall(script))) {
			t.Errorf("got %+v", d)
		}
		for _, p := range d.Parts {
			if p.Text != shortened(script[p.Start:p.End]) {
				t.Errorf("the part %+v is misplaced", p)
			}
		}
		if d := c.Decide(bashCall("git push\n" + script)); d.Action == Allow {
			t.Errorf("what follows hides a denied command: %+v", d)
		}
	})
}
