package supervisor

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/internal/layers"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// Audit returns the audit log, which lasts until the Supervisor is closed.
func (s *Supervisor) Audit() (*audit.Log, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	var err error
	if s.log == nil {
		s.log, err = audit.Open(string(s.home))
	}
	return s.log, err
}

// Record adds to the log something that has happened. If that fails, it is tried again until the Supervisor is closed.
func (s *Supervisor) Record(r audit.Record) error {
	err := s.append(r)
	if err != nil {
		s.owe(r)
	}
	return err
}

func (s *Supervisor) recordRecovery(folder string, written []string) {
	_ = s.Record(audit.Record{Apply: &audit.Apply{Workspace: folder, Paths: written, Recovered: true}}) // The user is told of the apply itself.
}

// record fills in the session and, unless it is set, the policy.
func (s *Session) record(records ...audit.Record) error {
	for i := range records {
		s.sign(&records[i])
	}
	return s.sup.append(records...)
}

func (s *Session) sign(r *audit.Record) {
	r.Session, r.Policy = s.ID(), cmp.Or(r.Policy, s.layers.Last().Digest)
}

// recordPast is for what has happened whether or not it is recorded, and so is tried again.
func (s *Session) recordPast(r audit.Record) error {
	s.sign(&r)
	return s.sup.Record(r)
}

// adopt tells the log what a policy says of retention and secrets.
func (s *Session) adopt(state *layers.State) {
	log, err := s.sup.Audit()
	if err != nil {
		return // The next record reports it.
	}
	// A ceiling's retention is a floor, and a scope has no say.
	keep, maxSize := cmp.Or(state.Own.Audit.Keep, audit.DefaultKeep), cmp.Or(state.Own.Audit.MaxSize, audit.DefaultMaxSize)
	for _, layer := range state.Unscoped.Layers() {
		keep, maxSize = max(keep, layer.Audit.Keep), max(maxSize, layer.Audit.MaxSize)
	}
	if secrets := secretValues(state); len(secrets) > 0 {
		log.Mask(secrets...)
	}
	log.Retain(keep, maxSize)
	for _, pair := range s.options.Env {
		if name, value, _ := strings.Cut(pair, "="); namesSecret(name) {
			log.Mask(value)
		}
	}
}

func namesSecret(variable string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToUpper(variable), "_"), func(word string) bool {
		return slices.ContainsFunc([]string{"AUTH", "CREDENTIALS", "KEY", "PASS", "PASSWORD", "SECRET", "TOKEN"},
			func(end string) bool { return strings.HasSuffix(word, end) })
	})
}

func (s *Session) recordOpening(how string) error {
	state := s.layers.Last()
	s.adopt(state)
	flags := policy.Policy{Image: s.options.Image}
	if s.options.Adjust != nil {
		s.options.Adjust(&flags)
	}
	event := &audit.Session{Event: how, Parent: s.forkOf, Workspace: s.hostPath, Detail: state.Own.File, Tier: flags.Tier, Mode: flags.Mode, Image: flags.Image}
	if s.parent != nil {
		event.Parent = s.parent.ID()
	}
	return s.record(audit.Record{SessionEvent: event})
}

// recordAside is for what happens beside a call, whose own record would fail too.
func (s *Session) recordAside(r audit.Record) {
	if err := s.recordPast(r); err != nil {
		s.tell("An event is not recorded yet: " + err.Error())
	}
}

func (s *Session) recordEvent(event, detail string) {
	s.recordAside(audit.Record{SessionEvent: &audit.Session{Event: event, Detail: detail}})
}

func (s *Session) recordChange(c layers.Change) {
	s.recordAside(audit.Record{PolicyChange: &audit.PolicyChange{File: c.File, Summary: "read again", Old: c.From, New: c.To, Error: textOf(c.Err)}})
}

func (s *Session) recordApply(applied vfs.Applied, failure error) error {
	apply := &audit.Apply{Workspace: s.hostPath, Held: applied.Held, Error: textOf(failure)}
	counts := map[vfs.Kind]*int{vfs.Added: &apply.Added, vfs.Modified: &apply.Modified, vfs.Deleted: &apply.Deleted}
	for _, c := range applied.Changes {
		*counts[c.Kind]++
		apply.Paths = append(apply.Paths, c.Path)
	}
	return s.recordPast(audit.Record{Apply: apply})
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// own makes a record the call's.
func (r *run) own(record audit.Record) audit.Record {
	if record.CallID, record.Ref = r.task.id, r.ref; r.policy != nil {
		record.Policy = r.policy.Digest
	}
	return record
}

func (r *run) record(record audit.Record) error { return r.session.record(r.own(record)) }

func (r *run) recordCall() error {
	call := &audit.Call{Input: r.call, Original: r.original, Decision: r.decision, Probe: r.task.dryRun}
	switch {
	case r.braked:
		call.By = "brake"
	case r.decision.Rule == hookRule:
		call.By = "hook"
	case r.byScope():
		call.By = "scope"
	}
	err := r.record(audit.Record{Call: call})
	r.unrecorded = err != nil
	return err
}

// byScope reports a decision that the policy file and its ceiling would not have made alone.
func (r *run) byScope() bool {
	return r.policy.Unscoped != r.policy.Classifier && r.policy.Unscoped.Decide(r.call).Action != r.decision.Action
}

func (r *run) recordResult() error {
	result, record := r.result, r.session.recordPast
	if r.unrecorded {
		record = func(a audit.Record) error { return r.session.record(a) }
	}
	// The call's connections come before it.
	return errors.Join(r.session.network.Flush(), record(r.own(audit.Record{Result: &audit.Result{
		Tool: r.task.call.Tool, Status: string(result.Status), ExitCode: result.ExitCode, Tier: result.Tier,
		WallMS: result.Usage.WallMS, Artifacts: len(result.Artifacts), Error: textOf(r.fault),
	}})))
}
