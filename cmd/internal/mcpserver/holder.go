package mcpserver

import (
	"context"
	"io"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/vfs"
)

// A Holder does what only the process that has a session open can.
type Holder interface {
	Do(ctx context.Context, session string, call supervisor.Call, o api.CallOptions) (supervisor.Result, error)
	Cancel(ctx context.Context, session, id string) (api.CallRecord, error)
	SessionTools(ctx context.Context, session string) ([]supervisor.Tool, error)
	Changes(ctx context.Context, session string) ([]vfs.Change, error)
	Repository(ctx context.Context, session string) (api.Repository, error)
	Diff(ctx context.Context, session string, w io.Writer) error
	Checkpoint(ctx context.Context, session, name string) (supervisor.Checkpoint, error)
	Checkpoints(ctx context.Context, session string) ([]supervisor.Checkpoint, error)
	Rollback(ctx context.Context, session, checkpoint string) error
	SetTerms(ctx context.Context, session string, t api.Terms) (api.Session, error)
	Apply(ctx context.Context, session string, a api.ApplyRequest) (api.Applied, error)
	Close()
}

// HolderOf returns this process or another, for the caller to close. The client's
// connection stays here, and so outlasts a session's passing between processes.
//
// Another process takes every request for the user's, so SetTerms and Apply are only for the user.
func HolderOf(svc *service.Service, c service.Caller, session string) (Holder, error) {
	if err := c.MayAct(); err != nil {
		return nil, err
	}
	if svc.IsFront() {
		worker, err := svc.Route(context.Background(), c, session, service.Opened)
		if err != nil {
			return nil, err
		}
		return onWorker{worker.Client(), here{svc, c}}, nil
	}
	if socket, elsewhere := svc.Holder(c, session); elsewhere { // Never for one that c does not see.
		return api.NewClient(api.Config{URL: "unix:" + socket})
	}
	return here{svc, c}, nil
}

type here struct {
	svc    *service.Service
	caller service.Caller
}

func (h here) Do(ctx context.Context, session string, call supervisor.Call, o api.CallOptions) (supervisor.Result, error) {
	return h.svc.Do(ctx, h.caller, session, call, o.Wait)
}

func (h here) Cancel(_ context.Context, session, id string) (api.CallRecord, error) {
	return h.svc.Cancel(h.caller, session, id)
}

func (h here) SessionTools(ctx context.Context, session string) ([]supervisor.Tool, error) {
	return h.svc.Tools(ctx, h.caller, session)
}

func (h here) Changes(ctx context.Context, session string) ([]vfs.Change, error) {
	return h.svc.Changes(ctx, h.caller, session)
}

func (h here) Repository(ctx context.Context, session string) (api.Repository, error) {
	return h.svc.Repository(ctx, h.caller, session)
}

func (h here) Diff(ctx context.Context, session string, w io.Writer) error {
	patch, err := h.svc.Diff(ctx, h.caller, session)
	if err != nil {
		return err
	}
	defer patch.Close()
	_, err = io.Copy(w, patch)
	return err
}

func (h here) Checkpoint(ctx context.Context, session, name string) (supervisor.Checkpoint, error) {
	return h.svc.Checkpoint(ctx, h.caller, session, name)
}

func (h here) Checkpoints(ctx context.Context, session string) ([]supervisor.Checkpoint, error) {
	return h.svc.Checkpoints(ctx, h.caller, session)
}

func (h here) Rollback(ctx context.Context, session, checkpoint string) error {
	return h.svc.Rollback(ctx, h.caller, session, checkpoint)
}

func (h here) SetTerms(_ context.Context, session string, t api.Terms) (api.Session, error) {
	return h.svc.SetTerms(h.caller, session, t)
}

func (h here) Apply(ctx context.Context, session string, a api.ApplyRequest) (api.Applied, error) {
	return h.svc.Apply(ctx, h.caller, session, a)
}

func (here) Close() {}

// An onWorker leaves to its front what that does better than to pass it on.
type onWorker struct {
	*api.Client
	front here
}

func (w onWorker) Do(ctx context.Context, session string, call supervisor.Call, o api.CallOptions) (supervisor.Result, error) {
	return w.front.Do(ctx, session, call, o)
}

func (w onWorker) Apply(ctx context.Context, session string, a api.ApplyRequest) (api.Applied, error) {
	return w.front.Apply(ctx, session, a)
}
