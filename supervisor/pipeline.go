package supervisor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/state"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// maxChanges bounds the changes that a result lists.
const maxChanges = 10_000

// hostImage names the image that is made of the host's own programs.
const hostImage = "host"

// A task is a call after validation.
type task struct {
	id, tool string
	// subject is the command or path, for the log.
	subject string
	changes bool
	tier    sandbox.Tier
	// invalid is why the call cannot run. Otherwise do runs it.
	invalid error
	do      func(context.Context, *run)
}

// A run is a task on its way through the pipeline.
type run struct {
	session   *Session
	limits    policy.Limits
	placement *placement
	dir       string
	// ownTimeout says that the call shortened limits.Timeout.
	ownTimeout bool
	// text is the tool's own part of the content.
	text   string
	result Result
}

// Do runs a call. Whatever goes wrong is in the result.
func (s *Session) Do(ctx context.Context, c Call) Result {
	t := task{id: c.ID, tool: c.Name, changes: c.Changes, tier: c.Tier}
	input, err := tool.Parse(c.Name, c.Input)
	switch in := input.(type) {
	case tool.Bash:
		t.subject, t.do = in.Command, func(ctx context.Context, r *run) { r.bash(ctx, in) }
	case tool.RunCode:
		t.subject, t.do = in.Language, func(ctx context.Context, r *run) { r.runCode(ctx, in) }
	case tool.File:
		t.subject, t.do = fileSubject(in.Request), func(ctx context.Context, r *run) { r.file(ctx, in.Request) }
	case tool.ReadOutput:
		t.subject, t.do = in.Artifact, func(_ context.Context, r *run) { r.readOutput(in) }
	case tool.JobOutput:
		t.subject, t.do = in.Job, func(ctx context.Context, r *run) { r.jobOutput(ctx, in) }
	case tool.JobKill:
		t.subject, t.do = in.Job, func(ctx context.Context, r *run) { r.jobKill(ctx, in) }
	default:
		t.invalid = err
	}
	return s.pipeline(ctx, t)
}

// pipeline is the one way through the supervisor.
func (s *Session) pipeline(ctx context.Context, t task) Result {
	start := time.Now()
	r := &run{session: s, limits: s.policy.Limits, result: Result{ID: t.id, Status: OK}}
	if err := r.perform(ctx, t); err != nil {
		r.fail(err)
	}
	r.result.Usage.WallMS = time.Since(start).Milliseconds()
	if err := s.record(t, start, r.result); err != nil {
		r.note("The call could not be recorded: %v.", err)
	}
	return r.finish()
}

func (r *run) perform(ctx context.Context, t task) error {
	if t.invalid != nil {
		return t.invalid
	}
	s := r.session
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()

	decision := s.policy.Decide(t.tool)
	r.result.Decision = &decision
	switch decision.Action {
	case policy.Allow:
	case policy.Ask:
		r.result.Status = NeedsApproval
		r.note("%s There is no one to ask, so the call did not run.", decision.Reason)
		return nil
	default:
		r.result.Status = Denied
		r.note("%s The call did not run.", decision.Reason)
		return nil
	}

	if r.placement, err = s.place(ctx, decision.Tier, t.tier); err != nil {
		return err
	}
	if t.tier.Before(r.placement.tier) {
		s.tell(fmt.Sprintf("The call ran in the %s tier, as a session never moves to a weaker one.", r.placement.tier))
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
	r.result.Notes = s.takeUntold()
	s.mu.Lock()
	r.dir = s.cwd
	s.mu.Unlock()

	t.do(ctx, r)

	r.explainForeignFiles()
	r.explainMissingProgram(info)
	r.collectArtifacts()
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
	if code := r.result.ExitCode; code != nil && *code == 127 && info.Image != hostImage {
		r.note("The sandbox has only the programs of the image %q. --image %s gives it this machine's, "+
			"and cordon image build makes an image with more packages.", info.Image, hostImage)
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
	if r.placement != nil && r.placement.left.Load() && errors.Is(err, sandbox.ErrGone) {
		r.result.Status = Cancelled
		r.note("The call was stopped, as the session moved to a stronger tier.")
		return
	}
	r.result.Status = Error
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

func (s *Session) record(t task, start time.Time, result Result) error {
	record := state.Record{
		Time: start.UTC(), Session: s.dir.ID, ID: fmt.Sprintf("%.200s", t.id), Tool: fmt.Sprintf("%.100s", t.tool),
		Subject: fmt.Sprintf("%.1000s", t.subject), Tier: string(result.Tier),
		Status: string(result.Status), ExitCode: result.ExitCode, WallMS: result.Usage.WallMS,
	}
	if result.Decision != nil {
		record.Action = string(result.Decision.Action)
	}
	return s.sup.home.Log(record)
}

func size(n int64) string { return policy.FormatSize(n) }
