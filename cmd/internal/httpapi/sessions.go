package httpapi

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/vfs"
)

// InSession is the input of a route below a session. huma fills only what is exported.
type InSession struct {
	Session string `path:"session" doc:"A session's id or name."`
}

type sessionWith[T any] struct {
	InSession
	Body T
}

func sessionRoutes(r router) {
	svc := r.svc
	returns(r, op("createSession", "POST /sessions", "Make a session").creates(),
		func(ctx context.Context, c service.Caller, in *struct{ Body *api.NewSession }) (api.Session, error) {
			return svc.NewSession(ctx, c, orZero(in.Body))
		})
	lists(r, op("listSessions", "GET /sessions", "List sessions"),
		func(_ context.Context, c service.Caller, _ *struct{}) ([]api.Session, error) { return svc.Sessions(c) })
	returns(r, op("getMode", "GET /sessions/{session}/mode", "Say whether a session is in plan mode"),
		func(ctx context.Context, c service.Caller, in *InSession) (api.Mode, error) {
			return svc.Mode(ctx, c, in.Session)
		})
	returns(r, op("getSession", "GET /sessions/{session}", "Describe a session").at(anywhere),
		func(_ context.Context, c service.Caller, in *InSession) (api.Session, error) {
			return svc.Session(c, in.Session)
		})
	returns(r, op("setTerms", "PATCH /sessions/{session}", "Rename a session, or change how long it lasts").at(ifHeld),
		func(_ context.Context, c service.Caller, in *sessionWith[api.Terms]) (api.Session, error) {
			return svc.SetTerms(c, in.Session, in.Body)
		})
	does(r, op("removeSession", "DELETE /sessions/{session}", "End a session, and discard what was not applied").at(ifHeld),
		func(_ context.Context, c service.Caller, in *InSession) error { return svc.Remove(c, in.Session) })
	returns(r, op("suspendSession", "POST /sessions/{session}/suspend", "End a session's calls and processes, and keep its files").at(ifHeld),
		func(_ context.Context, c service.Caller, in *InSession) (api.Session, error) {
			return svc.Suspend(c, in.Session)
		})
	returns(r, op("killSession", "POST /sessions/{session}/kill", "End a session's processes, and refuse its calls, forks and renewals").at(ifHeld).about(forAdmins),
		func(_ context.Context, c service.Caller, in *sessionWith[*api.Kill]) (api.Session, error) {
			return svc.Kill(c, in.Session, orZero(in.Body))
		})
	returns(r, op("reviveSession", "POST /sessions/{session}/revive", "Let a session that was killed take calls again").at(ifHeld).about(forAdmins),
		func(_ context.Context, c service.Caller, in *InSession) (api.Session, error) {
			return svc.Revive(c, in.Session)
		})
	does(r, op("releaseBrakes", "POST /sessions/{session}/release-brakes", "End a pause that the policy's brakes began").about(forAdmins),
		func(ctx context.Context, c service.Caller, in *InSession) error {
			return svc.ReleaseBrakes(ctx, c, in.Session)
		})
	returns(r, op("forkSession", "POST /sessions/{session}/fork", "Make a session with a copy of another's changes").creates(),
		func(ctx context.Context, c service.Caller, in *sessionWith[*api.Fork]) (api.Session, error) {
			return svc.Fork(ctx, c, in.Session, orZero(in.Body))
		})
}

func workspaceRoutes(r router) {
	svc := r.svc
	lists(r, op("listChanges", "GET /sessions/{session}/changes", "List what differs from the host folder"),
		func(ctx context.Context, c service.Caller, in *InSession) ([]vfs.Change, error) {
			return svc.Changes(ctx, c, in.Session)
		})
	returns(r, op("getRepository", "GET /sessions/{session}/repository", "Say whether there are commits that were not applied"),
		func(ctx context.Context, c service.Caller, in *InSession) (api.Repository, error) {
			return svc.Repository(ctx, c, in.Session)
		})
	writes(r, op("getDiff", "GET /sessions/{session}/diff", "Get the changes as a patch").givesRaw("A patch for git apply.", "text/x-diff"),
		func(w http.ResponseWriter, req *http.Request, c service.Caller, in *InSession) error {
			patch, err := svc.Diff(req.Context(), c, in.Session)
			if err != nil {
				return err
			}
			sum := sha256.New()
			if _, err := io.Copy(sum, patch); err != nil {
				return errors.Join(err, patch.Close())
			}
			w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sum.Sum(nil)))
			serveUntrusted(w, req, "text/x-diff", patch) // It seeks to the start.
			return nil
		})
	returns(r, op("applyChanges", "POST /sessions/{session}/apply", "Write the changes to the host folder").at(byService).
		about("If the host has changed one of the same paths, nothing is written, and the problem lists the paths."),
		func(ctx context.Context, c service.Caller, in *sessionWith[*api.ApplyRequest]) (api.Applied, error) {
			return svc.Apply(ctx, c, in.Session, orZero(in.Body))
		})
	returns(r, op("createCheckpoint", "POST /sessions/{session}/checkpoints", "Keep the workspace as it is now").creates(),
		func(ctx context.Context, c service.Caller, in *sessionWith[*api.NewCheckpoint]) (supervisor.Checkpoint, error) {
			return svc.Checkpoint(ctx, c, in.Session, orZero(in.Body).Name)
		})
	lists(r, op("listCheckpoints", "GET /sessions/{session}/checkpoints", "List checkpoints"),
		func(ctx context.Context, c service.Caller, in *InSession) ([]supervisor.Checkpoint, error) {
			return svc.Checkpoints(ctx, c, in.Session)
		})
	type inCheckpoint struct {
		InSession
		Checkpoint string `path:"checkpoint" doc:"A checkpoint's id or name."`
	}
	does(r, op("removeCheckpoint", "DELETE /sessions/{session}/checkpoints/{checkpoint}", "Remove a checkpoint"),
		func(ctx context.Context, c service.Caller, in *inCheckpoint) error {
			return svc.RemoveCheckpoint(ctx, c, in.Session, in.Checkpoint)
		})
	does(r, op("rollBack", "POST /sessions/{session}/rollback", "Return the workspace to a checkpoint").about("The session's processes end."),
		func(ctx context.Context, c service.Caller, in *sessionWith[api.Rollback]) error {
			return svc.Rollback(ctx, c, in.Session, in.Body.Checkpoint)
		})
}

// serveUntrusted sends and closes what a sandbox wrote, so that no browser runs it as this server's page.
func serveUntrusted(w http.ResponseWriter, r *http.Request, mediaType string, content io.ReadSeekCloser) {
	defer content.Close()
	markUntrusted(w, mediaType)
	http.ServeContent(w, r, "", time.Time{}, content)
}

func markUntrusted(w http.ResponseWriter, mediaType string) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
}
