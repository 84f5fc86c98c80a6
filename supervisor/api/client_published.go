package api

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/cordon-run/cordon/supervisor/published"
)

// Publish adds a version, if the Draft's Base is still the newest. With no id, it makes a new artifact.
// It is for an admin: an agent uses the Artifact tool.
func (c *Client) Publish(ctx context.Context, id string, d published.Draft) (published.Artifact, error) {
	r := at(http.MethodPost, "published")
	if id != "" {
		r = at(http.MethodPost, "published", id, "versions")
	}
	if d.Content == nil {
		d.Content = []byte{}
	}
	return fetch[published.Artifact](ctx, c, r.with(d))
}

// AllPublished lists the artifacts, the last changed first. An agent gets its own.
func (c *Client) AllPublished(ctx context.Context) ([]published.Artifact, error) {
	return list[published.Artifact](ctx, c, at(http.MethodGet, "published"))
}

// Published describes one.
func (c *Client) Published(ctx context.Context, id string) (published.Artifact, error) {
	return fetch[published.Artifact](ctx, c, at(http.MethodGet, "published", id))
}

// ChangePublished sets what the Change names.
func (c *Client) ChangePublished(ctx context.Context, id string, to published.Change) (published.Artifact, error) {
	return fetch[published.Artifact](ctx, c, at(http.MethodPatch, "published", id).with(to))
}

// RemovePublished removes one, with its versions and its threads.
func (c *Client) RemovePublished(ctx context.Context, id string) error {
	return c.copyTo(ctx, io.Discard, at(http.MethodDelete, "published", id))
}

// Versions lists an artifact's, oldest first.
func (c *Client) Versions(ctx context.Context, id string) ([]published.Version, error) {
	return list[published.Version](ctx, c, at(http.MethodGet, "published", id, "versions"))
}

// PublishedContent writes a version's bytes or, given zero, the newest's.
func (c *Client) PublishedContent(ctx context.Context, id string, version int, w io.Writer) error {
	return c.copyTo(ctx, w, at(http.MethodGet, "published", id, "content").where("version", strconv.Itoa(version)))
}

// PublishedDiff writes a unified diff. A to of zero is the newest version, and a from of zero the one before to.
func (c *Client) PublishedDiff(ctx context.Context, id string, from, to int, w io.Writer) error {
	return c.copyTo(ctx, w, at(http.MethodGet, "published", id, "diff").where("from", strconv.Itoa(from)).where("to", strconv.Itoa(to)))
}

// Discussion returns an artifact with all of its threads.
func (c *Client) Discussion(ctx context.Context, id string) (published.Discussion, error) {
	return fetch[published.Discussion](ctx, c, at(http.MethodGet, "published", id, "threads"))
}

// Thread returns one.
func (c *Client) Thread(ctx context.Context, id, thread string) (published.Thread, error) {
	return fetch[published.Thread](ctx, c, at(http.MethodGet, "published", id, "threads", thread))
}

// Comment starts a thread, or adds to one. It and the next four are for people.
func (c *Client) Comment(ctx context.Context, id string, n published.NewComment) (published.Comment, error) {
	return fetch[published.Comment](ctx, c, at(http.MethodPost, "published", id, "comments").with(n))
}

// HandOver hands a person's comment to the agent, for the first time or again.
func (c *Client) HandOver(ctx context.Context, id, comment string) (published.Thread, error) {
	return fetch[published.Thread](ctx, c, at(http.MethodPost, "published", id, "comments", comment, "hand-over"))
}

// Withdraw takes back a comment's hand-over that has no answer yet.
func (c *Client) Withdraw(ctx context.Context, id, comment string) (published.Thread, error) {
	return fetch[published.Thread](ctx, c, at(http.MethodPost, "published", id, "comments", comment, "withdraw"))
}

// ResolveThread closes a thread, and withdraws what waits in it.
func (c *Client) ResolveThread(ctx context.Context, id, thread string) (published.Thread, error) {
	return fetch[published.Thread](ctx, c, at(http.MethodPost, "published", id, "threads", thread, "resolve"))
}

// ReopenThread opens a thread again.
func (c *Client) ReopenThread(ctx context.Context, id, thread string) (published.Thread, error) {
	return fetch[published.Thread](ctx, c, at(http.MethodPost, "published", id, "threads", thread, "reopen"))
}

// Trace lists what watches decided about a comment, oldest first.
func (c *Client) Trace(ctx context.Context, id, comment string) ([]published.Step, error) {
	return list[published.Step](ctx, c, at(http.MethodGet, "published", id, "comments", comment, "trace"))
}

// AddStep adds to a comment's trace.
func (c *Client) AddStep(ctx context.Context, id, comment string, s published.Step) error {
	return c.copyTo(ctx, io.Discard, at(http.MethodPost, "published", id, "comments", comment, "trace").with(s))
}
