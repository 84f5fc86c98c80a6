package api

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/vfs"
)

// NewSession makes a session and starts its sandbox.
func (c *Client) NewSession(ctx context.Context, s NewSession) (Session, error) {
	return fetch[Session](ctx, c, at(http.MethodPost, "sessions").with(s))
}

// Sessions lists those that the token may see, oldest first.
func (c *Client) Sessions(ctx context.Context) ([]Session, error) {
	return list[Session](ctx, c, at(http.MethodGet, "sessions"))
}

// Session describes one.
func (c *Client) Session(ctx context.Context, session string) (Session, error) {
	return fetch[Session](ctx, c, at(http.MethodGet, "sessions", session))
}

// SetTerms changes those that are not zero. A new lifetime counts from now, and revives an expired session.
func (c *Client) SetTerms(ctx context.Context, session string, t Terms) (Session, error) {
	return fetch[Session](ctx, c, at(http.MethodPatch, "sessions", session).with(t))
}

// Mode says whether a session's next call would meet plan mode.
func (c *Client) Mode(ctx context.Context, session string) (Mode, error) {
	return fetch[Mode](ctx, c, at(http.MethodGet, "sessions", session, "mode"))
}

// Suspend ends a session's calls and processes, and keeps its files.
func (c *Client) Suspend(ctx context.Context, session string) (Session, error) {
	return fetch[Session](ctx, c, at(http.MethodPost, "sessions", session, "suspend"))
}

// Kill ends a session's calls and processes, and refuses further ones until Revive. Both are for admins.
func (c *Client) Kill(ctx context.Context, session string, k Kill) (Session, error) {
	return fetch[Session](ctx, c, at(http.MethodPost, "sessions", session, "kill").with(k))
}

// Revive lifts a Kill.
func (c *Client) Revive(ctx context.Context, session string) (Session, error) {
	return fetch[Session](ctx, c, at(http.MethodPost, "sessions", session, "revive"))
}

// ReleaseBrakes ends a pause that the policy's brakes began. It is for admins.
func (c *Client) ReleaseBrakes(ctx context.Context, session string) error {
	return c.copyTo(ctx, io.Discard, at(http.MethodPost, "sessions", session, "release-brakes"))
}

// RemoveSession ends a session and discards what was not applied.
func (c *Client) RemoveSession(ctx context.Context, session string) error {
	return c.copyTo(ctx, io.Discard, at(http.MethodDelete, "sessions", session))
}

// Changes lists what differs from the host folder.
func (c *Client) Changes(ctx context.Context, session string) ([]vfs.Change, error) {
	return list[vfs.Change](ctx, c, at(http.MethodGet, "sessions", session, "changes"))
}

// Repository says whether there are commits that were not applied.
func (c *Client) Repository(ctx context.Context, session string) (Repository, error) {
	return fetch[Repository](ctx, c, at(http.MethodGet, "sessions", session, "repository"))
}

// Diff writes the changes as a patch for git apply.
func (c *Client) Diff(ctx context.Context, session string, w io.Writer) error {
	return c.copyTo(ctx, w, at(http.MethodGet, "sessions", session, "diff"))
}

// Apply writes the changes to the host folder. If the host has changed one of the
// same paths, it writes nothing, and the Problem has the Paths.
func (c *Client) Apply(ctx context.Context, session string, a ApplyRequest) (Applied, error) {
	return fetch[Applied](ctx, c, at(http.MethodPost, "sessions", session, "apply").with(a))
}

// Checkpoint keeps the workspace as it is now. The name may be empty.
func (c *Client) Checkpoint(ctx context.Context, session, name string) (supervisor.Checkpoint, error) {
	return fetch[supervisor.Checkpoint](ctx, c, at(http.MethodPost, "sessions", session, "checkpoints").with(NewCheckpoint{name}))
}

// Checkpoints lists a session's, oldest first.
func (c *Client) Checkpoints(ctx context.Context, session string) ([]supervisor.Checkpoint, error) {
	return list[supervisor.Checkpoint](ctx, c, at(http.MethodGet, "sessions", session, "checkpoints"))
}

// RemoveCheckpoint takes a checkpoint's id or name.
func (c *Client) RemoveCheckpoint(ctx context.Context, session, checkpoint string) error {
	return c.copyTo(ctx, io.Discard, at(http.MethodDelete, "sessions", session, "checkpoints", checkpoint))
}

// Rollback returns the workspace to a checkpoint or, given "start", undoes every change.
func (c *Client) Rollback(ctx context.Context, session, checkpoint string) error {
	return c.copyTo(ctx, io.Discard, at(http.MethodPost, "sessions", session, "rollback").with(Rollback{checkpoint}))
}

// Fork makes a session with a copy of another's changes.
func (c *Client) Fork(ctx context.Context, session string, f Fork) (Session, error) {
	return fetch[Session](ctx, c, at(http.MethodPost, "sessions", session, "fork").with(f))
}

// Upload writes a file in the sandbox, as a Write call would.
func (c *Client) Upload(ctx context.Context, session, path string, content io.Reader, executable bool) (supervisor.Result, error) {
	r := at(http.MethodPut, "sessions", session, "files").where("path", path).where("executable", strconv.FormatBool(executable))
	r.raw, r.header = content, http.Header{"Content-Type": {"application/octet-stream"}}
	return fetch[supervisor.Result](ctx, c, r)
}

// Download reads a file in the sandbox, as a Read call would.
func (c *Client) Download(ctx context.Context, session, path string, w io.Writer) error {
	return c.copyTo(ctx, w, at(http.MethodGet, "sessions", session, "files").where("path", path))
}

// Artifacts lists the files that a session's calls have produced, oldest first.
func (c *Client) Artifacts(ctx context.Context, session string) ([]supervisor.Artifact, error) {
	return list[supervisor.Artifact](ctx, c, at(http.MethodGet, "sessions", session, "artifacts"))
}

// Artifact writes the bytes of one, or of the long output that a result names.
func (c *Client) Artifact(ctx context.Context, session, id string, w io.Writer) error {
	return c.copyTo(ctx, w, at(http.MethodGet, "sessions", session, "artifacts", id))
}
