package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
	"github.com/cordon-run/cordon/supervisor/published"
)

func (u *shelfUse) save(ctx context.Context, r *run) error {
	a, v, content, err := u.shelf.Content(u.ID, u.Version)
	if err != nil {
		return err
	}
	if r.upload(ctx, tool.Transfer{Path: u.Path, Upload: true}, FileCall{From: bytes.NewReader(content)}); r.result.Status == OK {
		r.result.Published.Artifact = &a
		r.text = fmt.Sprintf("Saved version %d of %q, whose newest is %d, as %s.", v.Number, a.Name, a.Newest.Number, u.Path)
	}
	return nil
}

// fetch reads the file to publish, unless it has for an approval.
func (u *shelfUse) fetch(ctx context.Context, r *run) error {
	if u.Draft.Content != nil {
		return nil
	}
	ctx, cancel := r.withTimeout(ctx, 0)
	defer cancel()
	content := []byte{}
	tooLarge := &published.Refusal{Reason: published.TooLarge, Message: fmt.Sprintf("%s is larger than %s, the most that can be published", u.Path, size(published.MaxContent))}
	reply, err := r.placement.box.File(ctx, sandbox.Place{Dir: r.dir}, sandbox.FileRequest{
		Download: &sandbox.FileDownload{Path: u.Path, MaxSize: published.MaxContent + 1},
		Out: writerFunc(func(p []byte) (int, error) {
			if content = append(content, p...); len(content) > published.MaxContent {
				return 0, tooLarge
			}
			return len(p), nil
		}),
	})
	switch {
	case err == nil && reply.Size > published.MaxContent, len(content) > published.MaxContent:
		return tooLarge
	case err != nil:
		return err
	case reply.Failed:
		return &published.Refusal{Reason: published.Invalid, Message: reply.Text}
	}
	u.Draft.Content = content
	return nil
}

// pin reads the file before a person is asked, so that the approval is for those bytes and no others.
func (u *shelfUse) pin(ctx context.Context, r *run) (json.RawMessage, error) {
	release, err := r.place(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := u.fetch(ctx, r); err != nil {
		return nil, err
	}
	fields := map[string]any{}
	if err := json.Unmarshal(r.task.input(), &fields); err != nil {
		return nil, err
	}
	fields["size"], fields["sha256"] = len(u.Draft.Content), fmt.Sprintf("%x", sha256.Sum256(u.Draft.Content))
	return json.Marshal(fields)
}

func (u *shelfUse) publish(ctx context.Context, r *run) error {
	if err := u.fetch(ctx, r); err != nil {
		return err
	}
	if err := r.refuseSecrets(u.Draft.Content, []byte(u.Draft.Note), []byte(u.Draft.Name)); err != nil {
		return err
	}
	if u.ID == "" {
		u.Draft.Name = cmp.Or(u.Draft.Name, path.Base(u.Path))
	}
	a, err := u.shelf.Publish(u.ID, u.Draft, u.Answer)
	if err == nil {
		r.result.Published.Artifact, r.text = &a, fmt.Sprintf("Published version %d of %q, whose id is %s.", a.Newest.Number, a.Name, a.ID)
	}
	return err
}

func (r *run) refuseSecrets(texts ...[]byte) error {
	for _, secret := range secretValues(r.policy) {
		if slices.ContainsFunc(texts, func(text []byte) bool { return bytes.Contains(text, []byte(secret)) }) {
			return &published.Refusal{Reason: published.Invalid, Message: "it holds the value of a secret of the policy's, so nothing was written"}
		}
	}
	return nil
}
