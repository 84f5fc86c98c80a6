package supervisor

import (
	"context"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/egress"
	"github.com/cordon-run/cordon/supervisor/internal/output"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
)

// Each job may have stored twice maxKept, so both kinds are bounded.
const (
	maxJobs      = 16
	maxEndedJobs = 48
)

// A job is a Bash call that runs in the background.
type job struct {
	id     string
	number int
	kill   context.CancelFunc
	call   *egress.Call
	// done is closed once outcome is set.
	done    chan struct{}
	outcome Result

	mu     sync.Mutex
	unread *capture
}

func (r *run) startJob(in tool.Bash) {
	s := r.session
	ctx, leave, err := s.enter(context.Background())
	if err != nil {
		r.fail(err)
		return
	}
	ctx, kill := context.WithCancel(ctx)
	j := &job{kill: kill, done: make(chan struct{}), unread: r.newCapture(true), call: r.joinNetwork()}
	if !s.addJob(j) {
		j.call.End()
		leave()
		r.result.Status = Failed
		r.note("The session has %d background jobs running. Wait for one with JobOutput, or end one with JobKill.", maxJobs)
		return
	}
	background := &run{session: s, limits: r.limits, placement: r.placement, dir: r.dir, result: Result{Status: OK}}
	go func() {
		defer leave()
		defer close(j.done)
		background.runJob(ctx, j, in)
		j.outcome = background.result
	}()
	r.result.Job = j.id
	r.text = "Started the background job " + j.id + `. JobOutput {"job": "` + j.id + `"} reads its output, and JobKill ends it.`
}

// runJob has no timeout but the call's own: a server runs as long as its session.
func (r *run) runJob(ctx context.Context, j *job, in tool.Bash) {
	if in.Timeout > 0 {
		r.limits.Timeout, r.ownTimeout = in.Timeout, true
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, in.Timeout, errTimeout)
		defer cancel()
	}
	ctx, gate := r.session.floodGate(ctx)
	into := func(pick func(*capture) *output.Capture) io.Writer {
		return gate(writerFunc(func(p []byte) (int, error) {
			j.mu.Lock()
			defer j.mu.Unlock()
			return pick(j.unread).Write(p)
		}))
	}
	r.guarded(func(at sandbox.Place) int {
		exit, err := r.exec(ctx, j.call, sandbox.Command{
			Place: at, Script: in.Command,
			Stdout: into(func(c *capture) *output.Capture { return c.stdout }),
			Stderr: into(func(c *capture) *output.Capture { return c.stderr }),
		})
		if r.ended(exit, err, context.Cause(ctx)); exit.Left > 0 {
			r.leftBehind(exit, false)
		}
		return exit.Left
	})
}

func (s *Session) addJob(j *job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var ended []*job
	for _, other := range s.jobs {
		if other.ended() {
			ended = append(ended, other)
		}
	}
	if len(s.jobs)-len(ended) >= maxJobs {
		return false
	}
	if len(ended) >= maxEndedJobs {
		oldest := slices.MinFunc(ended, func(a, b *job) int { return a.number - b.number })
		oldest.discard()
		delete(s.jobs, oldest.id)
	}
	s.jobsStarted++
	j.number, j.id = s.jobsStarted, "job-"+strconv.Itoa(s.jobsStarted)
	s.jobs[j.id] = j
	return true
}

func (r *run) findJob(id string) *job {
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	j := r.session.jobs[id]
	if j == nil {
		r.result.Status = Failed
		r.note("There is no job %.100q. A job is forgotten once its end has been reported.", id)
	}
	return j
}

func (r *run) jobOutput(ctx context.Context, in tool.JobOutput) {
	j := r.findJob(in.Job)
	if j == nil {
		return
	}
	select {
	case <-j.done:
	case <-ctx.Done():
	case <-time.After(min(in.Wait, r.limits.Timeout)):
	}
	r.report(j)
}

func (r *run) jobKill(ctx context.Context, in tool.JobKill) {
	j := r.findJob(in.Job)
	if j == nil {
		return
	}
	j.kill()
	select {
	case <-j.done:
	case <-ctx.Done():
	}
	if r.report(j); r.result.Status == Cancelled {
		r.result.Status = OK // It is what this call asked for.
	}
}

// report gives a job's output since the last report and, if it has ended, how.
func (r *run) report(j *job) {
	r.result.Job = j.id
	if j.ended() {
		r.result.Status, r.result.ExitCode, r.result.Usage = j.outcome.Status, j.outcome.ExitCode, j.outcome.Usage
		r.note("The job %s has ended.", j.id)
		r.result.Notes = append(r.result.Notes, j.outcome.Notes...)
		r.session.mu.Lock()
		delete(r.session.jobs, j.id)
		r.session.mu.Unlock()
	} else {
		r.note("The job %s is still running.", j.id)
	}
	r.reportNetwork(j.call)
	j.mu.Lock()
	unread := j.unread
	j.unread = r.newCapture(true)
	j.mu.Unlock()
	r.bound(unread)
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (j *job) discard() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unread.stdout.Discard()
	j.unread.stderr.Discard()
}
