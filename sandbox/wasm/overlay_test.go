package wasm

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

func randomSteps(r *rand.Rand, count int) (steps []string) {
	verbs := strings.Fields("put add new rm rm rm rmdir rmdir mkdir mkdir mv mv mv ln symlink truncate cat ls size readlink")
	path := func() string {
		parts := make([]string, 1+r.IntN(5)/2)
		for i := range parts {
			parts[i] = string(rune('a' + r.IntN(3)))
		}
		return strings.Join(parts, "/")
	}
	for i := range count {
		verb, second := verbs[r.IntN(len(verbs))], strconv.Itoa(i%10)
		if verb == "mv" || verb == "ln" || verb == "symlink" {
			second = path()
		}
		step := verb + " " + path() + " " + second
		steps = append(steps, "say "+strings.ReplaceAll(step, " ", "_"), step)
	}
	return steps
}

// The same steps are taken by a module on the bare layers, and by a Linux program
// on overlayfs. Then each takes over the other's layers.
func TestTheLayersAgreeWithOverlayfs(t *testing.T) {
	const lower = "mkdir -p a/a b/a b/b; echo host | tee c a/b a/a/{a,b} b/a/c; ln -s ../b a/c; chmod 700 b/a; chmod 755 c"
	const survey = `{ find . -printf '%p %y %m %l\n'; grep -ran '' . | tr -d '\0'; } | sort`
	// Where a step is wrong in two ways, either may be named.
	anyError := regexp.MustCompile(`(?m)^((?:mv|ln)_.*\n)E[A-Z]+$`)
	onLinux := func(f *fixture, args ...string) string {
		var out buffer
		_, err := f.linuxBox().Exec(t.Context(), sandbox.Command{Place: sandbox.Place{Dir: vfs.Root}, Args: args, Stdout: &out})
		f.must(err)
		return out.String()
	}
	for seed := range uint64(12) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			r, ours, theirs := rand.New(rand.NewPCG(seed, 0)), newFixture(t), newFixture(t)
			for _, f := range []*fixture{ours, theirs} {
				f.onHost(lower)
				f.options.Mounts = []vfs.Folder{{Host: native(t), Guest: "/opt/tool"}}
			}
			for range 4 {
				steps := randomSteps(r, 40)
				ours.stop()
				got, _ := ours.exec(ours.tool(strings.Join(steps, "; ")))
				want := onLinux(theirs, append([]string{"/opt/tool"}, steps...)...)
				got, want = got+onLinux(ours, "sh", "-c", survey), want+onLinux(theirs, "sh", "-c", survey)
				if got, want = anyError.ReplaceAllString(got, "${1}refused"), anyError.ReplaceAllString(want, "${1}refused"); got != want {
					same := 0
					for same < min(len(got), len(want)) && got[same] == want[same] {
						same++
					}
					t.Fatalf("after\n%s\nthe module has\n%.100s\nand Linux\n%.100s", got[:same], got[same:], want[same:])
				}
				changes, err := theirs.workspace.Changes()
				theirs.must(err)
				var list []string
				for _, c := range changes {
					list = append(list, string(c.Kind)+" "+c.Path)
				}
				ours.changed(list...)
				ours, theirs = theirs, ours
			}
		})
	}
}
