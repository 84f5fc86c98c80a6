package api

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/cordon-run/cordon/supervisor"
)

// Transcript returns a page of a session's.
func (c *Client) Transcript(ctx context.Context, session string, p TranscriptQuery) (Transcript, error) {
	r := at(http.MethodGet, "sessions", session, "transcript").
		where("view", string(p.View)).where("before", strconv.FormatInt(p.Before, 10)).where("limit", strconv.Itoa(p.Limit))
	if p.After != nil {
		r = r.where("after", strconv.FormatInt(*p.After, 10))
	}
	return fetch[Transcript](ctx, c, r)
}

// AddText adds the model's plain text to the transcript, or what the user said.
func (c *Client) AddText(ctx context.Context, session string, n NewEntry) (Entry, error) {
	return fetch[Entry](ctx, c, at(http.MethodPost, "sessions", session, "transcript").with(n))
}

// MarkSeen records that the token's holder has opened a message or one of its files.
func (c *Client) MarkSeen(ctx context.Context, session string, seq int64, o SeenRequest) error {
	return c.copyTo(ctx, io.Discard, at(http.MethodPost, "sessions", session, "transcript", strconv.FormatInt(seq, 10), "seen").with(o))
}

// Resend uploads a message's failed attachments again.
func (c *Client) Resend(ctx context.Context, session string, seq int64) (Entry, error) {
	return fetch[Entry](ctx, c, at(http.MethodPost, "sessions", session, "transcript", strconv.FormatInt(seq, 10), "resend"))
}

// Brief says how brief mode stands.
func (c *Client) Brief(ctx context.Context, session string) (supervisor.Brief, error) {
	return fetch[supervisor.Brief](ctx, c, at(http.MethodGet, "sessions", session, "brief"))
}

// SetBrief turns brief mode on or off.
func (c *Client) SetBrief(ctx context.Context, session string, to BriefSwitch) (supervisor.Brief, error) {
	return fetch[supervisor.Brief](ctx, c, at(http.MethodPut, "sessions", session, "brief").with(to))
}

// EndTurn reports that the model has ended its turn. A reminder is for the model, which should then go on.
func (c *Client) EndTurn(ctx context.Context, session string, t supervisor.TurnEnd) (Reminder, error) {
	return fetch[Reminder](ctx, c, at(http.MethodPost, "sessions", session, "end-turn").with(t))
}

// Received lists the newest files that other servers have uploaded to this one.
func (c *Client) Received(ctx context.Context) ([]ReceivedFile, error) {
	return list[ReceivedFile](ctx, c, at(http.MethodGet, "uploads"))
}

// ReceivedContent writes such a file's bytes.
func (c *Client) ReceivedContent(ctx context.Context, fileUUID string, w io.Writer) error {
	return c.copyTo(ctx, w, at(http.MethodGet, "uploads", fileUUID))
}
