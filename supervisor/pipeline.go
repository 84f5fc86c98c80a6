package supervisor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/internal/layers"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
	"github.com/cordon-run/cordon/supervisor/phase"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// maxChanges bounds the changes that a result lists.
const maxChanges = 10_000

// hostImage names the image that is made of the host's own programs.
const hostImage = "host"

// A run is a task on its way through the pipeline.
type run struct {
	session *Session
	task    task
	policy  *layers.State
	// call is the task as it was classified, and original the same before a hook rewrote it.
	call     policy.Call
	original *policy.Call
	decision policy.Decision
	braked   bool
	grant    grant
	// unrecorded says that the log did not take the call, which so did not run.
	unrecorded bool
	// advised says that the result tells what to do about a blocked connection.
	advised bool
	// ref ties the call's records together, and fault is what fail was given.
	ref       audit.Ref
	fault     error
	limits    policy.Limits
	placement *placement
	dir       string
	// ownTimeout says that the call shortened limits.Timeout.
	ownTimeout bool
	// errno is why a file tool failed.
	errno syscall.Errno
	// text is the tool's own part of the content.
	text   string
	result Result
}

// Do runs a call. Whatever goes wrong is in the result.
func (s *Session) Do(ctx context.Context, c Call) Result { return s.pipeline(ctx, callTask(c)) }

// Expect says that Do of c is likely to follow at once. The sandbox may then make
// a process ready while the caller, say, records the call. Nothing is decided or run.
func (s *Session) Expect(c Call) {
	if c.Name != "Bash" || c.DryRun || !s.placing.TryLock() {
		return
	}
	p := s.placed
	if s.placing.Unlock(); p == nil {
		return
	}
	if box, ok := p.box.(sandbox.Expecter); ok {
		box.Expect()
	}
}

// Reject records input that is no call, and returns its result.
func (s *Session) Reject(ctx context.Context, id string, why error) Result {
	return s.pipeline(ctx, task{id: id, invalid: why})
}

// pipeline is the one way through the supervisor.
func (s *Session) pipeline(ctx context.Context, t task) Result { return s.attempts(ctx, t).finish() }

func (s *Session) attempts(ctx context.Context, t task) *run {
	s.noteCall(t)
	r := s.attempt(ctx, t, grant{})
	for tries := 1; errors.Is(r.fault, errStale) && tries < 3; tries++ {
		r = s.attempt(ctx, t, r.grant)
	}
	return r
}

func (s *Session) attempt(ctx context.Context, t task, earlier grant) *run {
	start := time.Now()
	r := &run{session: s, task: t, grant: earlier, ref: audit.NewRef(), result: Result{ID: t.id, Status: OK}}
	if err := r.perform(ctx); err != nil {
		// A sandbox's start gives up with the caller's own reason for cancelling.
		if errors.Is(err, context.Cause(ctx)) && errors.Is(ctx.Err(), context.Canceled) {
			err = context.Canceled
		}
		r.fail(err)
	}
	phase.End("collect")
	r.count()
	r.result.Usage.WallMS = time.Since(start).Milliseconds()
	if err := r.recordResult(); err != nil && !r.unrecorded {
		r.note("The result is not recorded yet: %v.", err)
	}
	phase.End("audit")
	return r
}

func (r *run) perform(ctx context.Context) error {
	s := r.session
	if err := r.resolve(ctx); err != nil {
		return err
	}
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	// Before the decision, which depends on the folder that the calls ahead end in.
	if r.task.inShell && !r.task.dryRun {
		next, err := s.shell.await(ctx)
		if err != nil {
			return err
		}
		defer next()
	}
	s.mu.Lock()
	r.dir = s.cwd
	s.mu.Unlock()
	if r.task.afresh {
		r.dir = s.workspace.StartDir()
	}
	r.dir = r.absolute(r.task.dir)

	if err := r.decide(ctx); err != nil {
		return err
	}
	phase.End("policy")
	if err := r.recordCall(); err != nil {
		return fmt.Errorf("the call did not run, as it could not be recorded: %w", err)
	}
	phase.End("audit")
	runs, err := r.mayRun(ctx)
	if err != nil {
		return err
	}
	if !runs {
		r.result.Notes = append(s.takeUntold(), r.result.Notes...)
		r.decline()
		return nil
	}
	return r.execute(ctx)
}

// resolve settles what the policy alone can say of a task's form.
func (r *run) resolve(ctx context.Context) error {
	if !errors.Is(r.task.invalid, tool.ErrUnknown) && r.task.asModule == nil {
		return r.task.invalid
	}
	state, err := r.session.currentPolicy(ctx)
	switch {
	case err != nil:
		return err
	case r.task.asModule == nil:
		r.task = declaredTask(r.task, state.Wasm.Tools)
	case r.task.invalid == nil && state.Own.Tier == sandbox.Wasm:
		r.task = r.task.asModule()
	}
	return r.task.invalid
}

// decline gives the result of a call that does not run.
func (r *run) decline() {
	outcome := "The call did not run."
	switch r.decision.Action {
	case policy.Allow:
		outcome = "It would run in the " + string(r.decision.Tier) + " tier, or the session's if that is stronger."
	case policy.Ask:
		if r.result.Status, outcome = unapproved(r.result.Approval); r.task.dryRun {
			outcome = "It would wait for a person's approval."
		}
	default:
		r.result.Status = Denied
	}
	if r.task.dryRun {
		r.note("This is a dry run.")
	}
	r.note("%s %s", r.decision.Reason, outcome)
}

func (r *run) execute(ctx context.Context) error {
	s, t := r.session, r.task
	release, err := r.place(ctx)
	if err != nil {
		return err
	}
	defer release()
	s.worked.Store(true)
	if t.tier == sandbox.Wasm && r.placement.tier != sandbox.Wasm {
		r.note("The call ran in the %s tier, as the policy demands.", r.placement.tier)
	} else if t.tier.Before(r.placement.tier) {
		r.note("The call ran in the %s tier, as a session never moves to a weaker one.", r.placement.tier)
	}
	info := r.placement.box.Info()
	r.result.Tier, r.result.Unenforced = r.placement.tier, info.Unenforced
	if r.limits.Require && len(info.Unenforced) > 0 {
		r.result.Status = Denied
		r.note("The call did not run: every limit is required, and this host cannot hold %s. Run cordon doctor for the fix.",
			strings.Join(info.Unenforced, ", "))
		return nil
	}
	if t.changes {
		if err := s.workspace.Track(); err != nil {
			return err
		}
	}
	r.result.Notes = append(s.takeUntold(), r.result.Notes...)

	start := time.Now()
	t.do(ctx, r)
	phase.End("exec")

	r.explainForeignFiles()
	r.explainMissingProgram(info)
	r.collectArtifacts(time.Since(start))
	if t.changes {
		r.listChanges()
	}
	return nil
}

// explainForeignFiles translates the odd error that overlayfs gives for a file
// whose owner or group the sandbox has no id for.
func (r *run) explainForeignFiles() {
	if r.result.Status == Failed && strings.Contains(r.text, "alue too large for defined data type") {
		r.note(`"Value too large" is what changing a file of another owner or group gives in the sandbox. With --snapshot it works.`)
	}
}

// explainMissingProgram is for those who expect the host's programs in an image.
func (r *run) explainMissingProgram(info sandbox.Info) {
	if code := r.result.ExitCode; code != nil && *code == 127 && info.Image != hostImage && r.placement.tier != sandbox.Wasm {
		r.note("The sandbox has only the programs of the image %q. --image %s gives it this machine's, "+
			"and cordon image makes or pulls others.", info.Image, hostImage)
	}
}

func (r *run) listChanges() {
	changes, err := r.session.workspace.Changes()
	if err != nil {
		r.note("The changes could not be listed: %v.", err)
		return
	}
	if len(changes) > maxChanges {
		r.note("There are %d changes, of which the first %d are listed.", len(changes), maxChanges)
	}
	r.result.Changes = append([]vfs.Change{}, changes[:min(len(changes), maxChanges)]...)
}

// fail reports a fault of Cordon's or of the call's form.
func (r *run) fail(err error) {
	if r.session.alive.Err() != nil && r.placement != nil || errors.Is(err, context.Canceled) {
		r.result.Status = Cancelled
		r.note("The call was cancelled.")
		return
	}
	if r.placement != nil && errors.Is(err, sandbox.ErrGone) {
		if why := r.placement.replaced.Load(); why != nil {
			r.result.Status = Cancelled
			r.note("%s, which stopped this call.", *why)
			return
		}
	}
	r.result.Status, r.fault = Error, err
	r.note("%v", err)
}

func (r *run) note(format string, args ...any) {
	r.result.Notes = append(r.result.Notes, strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD"))
}

// finish writes the content: the tool's text, then Cordon's remarks, set apart
// from it by brackets.
func (r *run) finish() Result {
	result := r.result
	result.IsError, result.Content = result.Status != OK, r.text
	if code := result.ExitCode; code != nil && *code != 0 {
		result.Content = joinLines(result.Content, fmt.Sprintf("[exit code %d]", *code))
	}
	for _, note := range result.Notes {
		if r.text != "" {
			note = "[" + note + "]"
		}
		result.Content = joinLines(result.Content, note)
	}
	if result.Content == "" {
		result.Content = "(no output)"
	}
	return result
}

func joinLines(a, b string) string {
	if a == "" || b == "" || strings.HasSuffix(a, "\n") {
		return a + b
	}
	return a + "\n" + b
}

func size(n int64) string { return policy.FormatSize(n) }
