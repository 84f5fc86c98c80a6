package doctest

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// followed lists the pages whose shell examples are run, with what must be done first.
// A page is not run unless it is here, since an example may change the host.
var followed = map[string]string{
	"README.md":         "",
	"docs/agents.md":    "",
	"docs/audit.md":     "cordon run -- true",
	"docs/delivery.md":  "",
	"docs/native.md":    "",
	"docs/policy.md":    "",
	"docs/published.md": "",
	"docs/server.md":    "",
	"docs/sessions.md":  "session=fix",
	"docs/workspace.md": "git init -q",
}

var (
	// leftOut are the commands that need a network, an image, a VM, another tool or seconds of work.
	leftOut = regexp.MustCompile(`^make |^sudo |run .*--(allow|image)|--tier (microvm|container)|/mnt/|-m venv`)
	// listens matches those that go on until they are interrupted.
	listens = regexp.MustCompile(`^cordon (serve|session forward) `)
	// standIns keep off the host's fixed ports, and name a record that there is.
	standIns = strings.NewReplacer("cordon serve", "cordon serve --listen 127.0.0.1:0 --pool-memory 0", "localhost:7711", "$address",
		"forward fix 8000", "forward fix 0:8000", "audit show 42", "audit show 1")
	// failure is how a call or a request fails when its command does not.
	failure = regexp.MustCompile(`"is_error": ?true|"status": ?[45]\d\d`)
)

// prelude has listen, which starts a command, waits for its address, and leaves it to finish.
const prelude = `
listen() {
	local said=$(mktemp -p ~)
	"$@" >"$said" 2>&1 &
	listeners+=($!)
	until address=$(grep -Eom1 '127\.0\.0\.1:[1-9][0-9]*' "$said"); do
		kill -0 $! || { cat "$said"; false; }
		sleep 0.1
	done
}
finish() {
	for pid in "${listeners[@]}"; do kill $pid && wait $pid || true; done
	# A keeper outlives its commands, but not its sessions.
	[ -z "$session" ] || cordon session rm --force "$session" 2>/dev/null || true
	for lock in ~/.local/state/cordon/server/run/*; do [ ! -f "$lock" ] || flock "$lock" true; done
}
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
trap finish EXIT
`

func TestShellExamplesRun(t *testing.T) {
	pages := manual(t)
	for path, first := range followed {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			i := slices.IndexFunc(pages, func(p page) bool { return p.path == path })
			if i < 0 {
				t.Fatal("there is no such page")
			}
			commands, shown := follow(t, pages[i])
			found(t, len(commands), "commands")
			output, err := newReader(t).sh(prelude+first+"\n"+strings.Join(commands, "\n"), "")
			if check(t, err); failure.MatchString(output) {
				t.Errorf("a call failed:\n%s", output)
			}
			if !strings.Contains(output, shown) {
				t.Errorf("it printed\n%s\nand the page shows\n%s", output, shown)
			}
		})
	}
}

// follow returns the commands of a page that can be run here, and the output that it shows.
func follow(t *testing.T, p page) (commands []string, shown string) {
	for _, block := range p.blocks {
		_, output := script(block)
		shown += output
		for _, statement := range parseShell(t, block).Stmts {
			var text strings.Builder
			statement.Background = false
			check(t, syntax.NewPrinter().Print(&text, statement))
			switch command := standIns.Replace(text.String()); {
			case leftOut.MatchString(command):
			case listens.MatchString(command):
				commands = append(commands, "listen "+command)
			default:
				commands = append(commands, command)
			}
		}
	}
	return commands, shown
}
