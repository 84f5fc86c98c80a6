// Package policy decides whether a call runs, in which tier and within which limits.
package policy

import (
	"errors"
	"fmt"
	"time"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/sandbox"
)

// An Action is what happens to a call. Any value but these three denies it.
type Action string

// Allow means "run it, sandboxed, without asking". Nothing runs unsandboxed.
const (
	Deny  Action = "deny"
	Ask   Action = "ask"
	Allow Action = "allow"
)

// A Mode says what a session may change.
type Mode string

// Plan makes the workspace read-only. The zero Mode is the ordinary one.
const Plan Mode = "plan"

// A Policy governs a session's calls. In one that others are put within, a
// field that is zero imposes nothing.
type Policy struct {
	// Default is the action for what no rule matches.
	Default Action
	Mode    Mode
	Tier    sandbox.Tier
	// Image is by default the tier's own. Images, if set, are the only ones allowed,
	// and may be globs such as python:* and ghcr.io/acme/*.
	Image  string
	Images []string
	Limits Limits
	// Rules are in no order: deny beats ask, and ask beats allow.
	Rules []Rule
	// Only, if set, holds the path patterns that the workspace is narrowed to.
	Only   []string
	Hooks  []Hook
	Brakes Brakes
	// Egress is nil if there is no egress section: then no host is allowed, and
	// in a policy that others are put within, none is ruled out.
	Egress  *netpolicy.Policy
	Secrets []Secret
	Wasm    Wasm
	Audit   Audit
	// These two count in a hash only if they are set.
	Delivery Delivery `json:",omitzero"`
	Brief    Brief    `json:",omitzero"`
	// Tests are what the file expects of itself. They decide nothing, so a hash leaves them out, and Templates too.
	Tests     []Test              `json:"-"`
	Templates map[string]Template `json:"-"`
	// File is the absolute path that it was read from, if any.
	File string

	hostLines map[hostKey]int
}

// A Rule gives an action to the calls that it matches.
type Rule struct {
	Action Action
	// Match is in Claude Code's syntax, such as "Bash(git push *)" or "Read(.env)".
	Match  string
	Reason string
	// The rest apply to a call that runs. Limits that are zero stay the policy's.
	Tier   sandbox.Tier
	Image  string
	Limits Limits
	// Egress holds allowlist entries that are granted while the call runs.
	Egress []string
	// Line is its place in the policy's File.
	Line int
}

// A Hook is a program on the host that sees calls before they run, and may
// rewrite or refuse them.
type Hook struct {
	// Tools are the tools whose calls it sees. None means all.
	Tools []string
	// Command is a program and its arguments. It starts in the folder of the policy's File.
	Command []string
	// Timeout is by default 10 seconds.
	Timeout time.Duration
	Line    int
}

// Brakes slow or pause a session that has gone astray. Zero switches one off.
type Brakes struct {
	CallsPerHour int
	// Denials is how many calls in a row may be refused.
	Denials int
	// Repeats is how often in a row one call may fail in the same way.
	Repeats int
	// Pause is how long a session then rests. Zero is until it is resumed.
	Pause time.Duration
}

// A Secret says where a credential comes from and where it may go. A policy never holds its value.
type Secret struct {
	// Name is the variable that holds its placeholder in the sandbox.
	Name string
	// One of FromEnv and FromFile is set. FromFile is an absolute path.
	FromEnv  string
	FromFile string
	// Hosts holds allowlist entries.
	Hosts []string
}

// Audit bounds the audit log. Zero leaves a bound to the log's own default.
type Audit struct {
	Keep    time.Duration
	MaxSize int64
}

// A Test is the action that a policy must give to a call or to a host.
type Test struct {
	// One of Call and Host is set, as in "Bash(git push)" or "example.com:443".
	Call string
	Host string
	// Request, as in "DELETE /v1/users", is judged by the Host's HTTP rules too.
	Request string
	Expect  Action
	// Tier, if set, is where the call must run.
	Tier sandbox.Tier
	Line int
}

// Limits bound a session. Sizes are in bytes.
type Limits struct {
	// Timeout is the longest that one call may take.
	Timeout time.Duration
	Memory  int64
	// CPUs is a share of processors, such as 0.5. Zero is all of them.
	CPUs float64
	// Pids counts processes and threads.
	Pids int
	// Disk covers the workspace's changes, HOME and /tmp together.
	Disk int64
	// Output is the most text that a result holds, both streams together.
	Output int
	// Require refuses to run where a limit cannot be held.
	Require bool
}

// Default returns the built-in policy.
func Default() Policy {
	return Policy{
		Default: Allow,
		Tier:    sandbox.Namespace,
		Limits:  Limits{Timeout: 2 * time.Minute, Memory: 2 << 30, Pids: 512, Disk: 4 << 30, Output: 30000},
		// Not nil, or it would have all that its ceiling allows.
		Egress: &netpolicy.Policy{},
	}
}

// Validate names every limit that no call could run within, or no host could hold.
func (p Policy) Validate() error {
	l := p.Limits
	var errs []error
	check := func(ok bool, name, value, want string) {
		if !ok {
			errs = append(errs, fmt.Errorf("the %s limit is %s, and must be %s", name, value, want))
		}
	}
	check(l.Timeout > 0, "timeout", l.Timeout.String(), "more than zero, such as 30s or 24h")
	check(l.Memory >= 4<<20, "memory", FormatSize(l.Memory), "at least 4MiB, written with its unit")
	check(l.CPUs == 0 || l.CPUs >= 0.01 && l.CPUs <= 4096, "cpus", fmt.Sprint(l.CPUs), "from 0.01 to 4096")
	check(l.Pids >= 1 && l.Pids <= 1<<22, "pids", fmt.Sprint(l.Pids), "from 1 to 4194304")
	check(l.Disk >= 1<<20, "disk", FormatSize(l.Disk), "at least 1MiB, written with its unit")
	check(l.Output >= 1 && l.Output <= 64<<20, "output", FormatSize(int64(l.Output)), "from 1 byte to 64MiB")
	return errors.Join(errs...)
}
