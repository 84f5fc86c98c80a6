package watch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

// tidyTime bounds removing a session.
const tidyTime = 10 * time.Second

// openSession makes the watch's own, which has an empty workspace and no history.
func (w *Watch) openSession(ctx context.Context) error {
	session, err := w.Client.NewSession(ctx, api.NewSession{Session: w.Session, Empty: true, Terms: api.Terms{Name: w.sessionName("watch")}})
	if err != nil {
		return fmt.Errorf("open the watch's session: %w", err)
	}
	w.session = session.ID
	return nil
}

// sessionName is the same after a restart, so that what a kill has left can be found.
func (w *Watch) sessionName(kind string) string {
	return fmt.Sprintf("%s-%s-%.6s", kind, w.Artifact, w.state.Key)
}

// remove leaves a session that was killed, which is an admin's to revive. Any other that it cannot remove expires.
func (w *Watch) remove(ctx context.Context, kinds ...string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
	defer cancel()
	for _, kind := range kinds {
		if s, err := w.Client.Session(ctx, w.sessionName(kind)); err == nil && s.Owner == w.name && (s.State != api.Halted || kind != "watch") {
			_ = w.Client.RemoveSession(ctx, s.ID)
		}
	}
}

func (w *Watch) closeSessions(ctx context.Context) {
	if !w.NotifyOnly {
		w.remove(ctx, "analyst", "patch", "watch")
	}
}

// renew sees to it that the watch has a session that will outlast a turn, and reports whether an admin has killed that.
func (w *Watch) renew(ctx context.Context) (killed bool, err error) {
	s, err := w.Client.Session(ctx, w.sessionName("watch"))
	if p, ok := errors.AsType[*api.Problem](err); err != nil && (!ok || p.Code != api.NotFound) {
		return false, err
	}
	if w.session = s.ID; s.Owner == w.name && (s.State == api.Halted || time.Until(s.ExpiresAt) > s.ExpiresAt.Sub(s.CreatedAt)/10) {
		return s.State == api.Halted, nil
	}
	w.remove(ctx, "watch")
	return false, w.openSession(ctx)
}

// within runs work in a fork of the watch's session that may make only these calls, and removes it.
func (w *Watch) within(ctx context.Context, kind string, allowed []string, work func(session string) error) error {
	// The first three are allowed unless a rule names them.
	scope := "version: 1\ndefault: deny\nrules:\n- deny: ReadOutput\n- deny: JobOutput\n- deny: JobKill\n- allow: " + strings.Join(allowed, "\n- allow: ")
	w.remove(ctx, kind)
	fork, err := w.Client.Fork(ctx, w.session, api.Fork{Terms: api.Terms{Name: w.sessionName(kind)}, Scope: scope})
	if err != nil {
		return fmt.Errorf("open the %s session: %w", kind, err)
	}
	defer w.remove(ctx, kind)
	return work(fork.ID)
}

// An artifactCall is the input of the Artifact tool.
type artifactCall struct {
	Action string `json:"action"`
	ID     string `json:"id"`
	Thread string `json:"thread,omitempty"`
	Path   string `json:"file_path,omitempty"`
	Base   int    `json:"base,omitempty"`
	Note   string `json:"note,omitempty"`
	Text   string `json:"text,omitempty"`
	published.Answer
}

// toolCall has no id, so that it ends with its request.
func toolCall[Input any](name string, input Input) supervisor.Call {
	encoded, _ := json.Marshal(input) // It has only text, numbers and flags.
	return supervisor.Call{Name: name, Input: encoded}
}

func (w *Watch) do(ctx context.Context, session string, call supervisor.Call) (supervisor.Result, error) {
	return w.Client.Do(ctx, session, call, api.CallOptions{})
}

// refusedFor returns the Reason for which the Artifact tool failed, if any.
func refusedFor(r supervisor.Result) published.Reason {
	if r.Published == nil {
		return ""
	}
	return r.Published.Refused
}

// refusedByPolicy includes a call that no one has approved.
func refusedByPolicy(r supervisor.Result) bool {
	return r.Status == supervisor.Denied || r.Status == supervisor.NeedsApproval
}
