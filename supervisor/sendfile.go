package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon-run/cordon/supervisor/audit"
	"github.com/cordon-run/cordon/supervisor/internal/layers"
	"github.com/cordon-run/cordon/supervisor/internal/tool"
	"github.com/cordon-run/cordon/supervisor/internal/upload"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// sendFile is how rules, hooks, approvals and the audit log know an upload.
const sendFile = "SendFile"

// parallelUploads of one message run at once.
const parallelUploads = 16

func (s *Session) route(state *layers.State) upload.Route {
	return upload.Choose(state, s.options.UploadEndpoint, cmp.Or(s.options.UploadSource, "client"))
}

// uploadAll returns the attachments, with each that was stored and not yet accepted tried once.
func (r *run) uploadAll(ctx context.Context, route upload.Route, attachments []Attachment) []Attachment {
	attachments = slices.Clone(attachments)
	var all sync.WaitGroup
	turns := make(chan struct{}, parallelUploads)
	for i := range attachments {
		if a := &attachments[i]; route.Endpoint != "" && a.Artifact != "" && a.FileUUID == "" {
			all.Go(func() {
				turns <- struct{}{}
				defer func() { <-turns }()
				*a = r.session.uploadOne(ctx, r.task.id, route, *a)
			})
		}
	}
	all.Wait()
	return attachments
}

// uploadOne is a run of its own, which is decided and recorded as a call is, and needs no sandbox.
func (s *Session) uploadOne(ctx context.Context, id string, route upload.Route, a Attachment) Attachment {
	input := tool.UploadInput{Path: a.Path, Size: a.Size, Artifact: a.Artifact, Endpoint: route.Endpoint}
	r := &run{session: s, ref: audit.NewRef(), dir: "/workspace", result: Result{Status: Denied}, task: task{
		id: id, call: policy.Call{Tool: sendFile, Path: a.Path}, input: input.JSON,
		rewrite: func(json.RawMessage) task { return task{invalid: errors.New("an upload cannot be rewritten")} },
	}}
	start := time.Now()
	failure := route.Refusal
	if failure == nil {
		failure = r.permitUpload(ctx)
	}
	if failure == nil {
		r.result.Status = Failed
		a.FileUUID, failure = route.Send(ctx, upload.File{
			Name: path.Base(a.Path), MediaType: a.MediaType, Size: a.Size,
			Open: func() (io.ReadSeekCloser, error) { return s.sup.OpenArtifact(a.Artifact) },
		})
	}
	if a.Reason, a.UploadError = "", ""; failure != nil {
		a.fail(failure)
		r.fault = errors.New(failure.Reason + ": " + failure.Words)
	} else {
		r.result.Status = OK
	}
	r.result.Usage.WallMS = time.Since(start).Milliseconds()
	if err := r.recordResult(); err != nil {
		s.tell("An upload is not recorded yet: " + err.Error())
	}
	return a
}

// permitUpload takes no answer for a no.
func (r *run) permitUpload(ctx context.Context) *upload.Failure {
	allowed, err := false, errStale
	for tries := 0; errors.Is(err, errStale) && tries < 3; tries++ {
		if err = r.decide(ctx); err == nil {
			err = r.recordCall()
		}
		if err == nil {
			allowed, err = r.mayRun(ctx)
		}
	}
	switch a := r.result.Approval; {
	case ctx.Err() != nil:
		return upload.Aborted()
	case err != nil:
		return upload.Fail("policy_cache_miss", "the policy gave no answer: %v", err)
	case allowed:
		return nil
	case r.decision.Action != policy.Ask:
		return upload.Fail("policy_denied", "the policy denies it, by the rule %s", r.decision.Rule)
	case a != nil && a.Outcome == Refused:
		return upload.Fail("policy_denied", "%s", strings.TrimSuffix("a person denied it: "+a.Reason, ": "))
	case r.awaited():
		return upload.Fail("policy_cache_miss", "it can be sent again once a person has granted the approval %s", a.ID)
	}
	return upload.Fail("policy_cache_miss", "the policy asks before it is sent, and no one answered")
}
