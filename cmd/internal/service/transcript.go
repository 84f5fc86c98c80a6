package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// Transcript returns a page of a session's.
func (s *Service) Transcript(c Caller, ref string, p api.TranscriptQuery) (api.Transcript, error) {
	record, err := s.find(c, ref, read)
	if err != nil {
		return api.Transcript{}, err
	}
	p.View, p.Limit = cmp.Or(p.View, api.TranscriptView), cmp.Or(p.Limit, 50)
	t, err := s.store.Transcript(record.ID, p)
	for _, e := range t.Entries {
		markAborted(e)
	}
	return t, err
}

// markAborted gives a reason to the uploads that were under way when their process died.
func markAborted(e api.Entry) {
	if d := e.Delivery; d != nil && e.Call.State == api.Interrupted && d.Lane != "none" && d.Lane != "disabled" {
		for i, a := range d.Attachments {
			if a.FileUUID == "" && a.Reason == "" {
				d.Attachments[i].Reason, d.Attachments[i].UploadError = "aborted", "Cordon stopped during the upload"
			}
		}
	}
}

// AddText appends what the model wrote or the user said. The latter begins a turn.
func (s *Service) AddText(ctx context.Context, c Caller, ref string, n api.NewEntry) (entry api.Entry, err error) {
	record, err := s.find(c, ref, act)
	if err == nil && n.Kind == api.UserEntry {
		err = s.review(ctx, c, record.ID, act, func(_ context.Context, h *held) error {
			h.session.BeginTurn()
			return nil
		})
	}
	if err != nil {
		return entry, err
	}
	seq, err := s.store.AddText(record.ID, cmp.Or(n.Kind, api.TextEntry), n.Text)
	if err != nil {
		return entry, err
	}
	return s.store.Entry(record.ID, seq)
}

func (s *Service) message(session string, seq int64) (api.Entry, error) {
	e, err := s.store.Entry(session, seq)
	if errors.Is(err, store.ErrMissing) || err == nil && e.Delivery == nil {
		return e, Refuse(api.NotFound, "the transcript's entry %d is no message", seq)
	}
	markAborted(e)
	return e, err
}

// MarkSeen records that a person has opened a message or one of its files. No agent can claim that.
func (s *Service) MarkSeen(c Caller, ref string, seq int64, o api.SeenRequest) error {
	record, err := s.find(c, ref, oversee)
	if err != nil {
		return err
	}
	e, err := s.message(record.ID, seq)
	if err != nil {
		return err
	}
	if o.Attachment > len(e.Delivery.Attachments) {
		return Refuse(api.NotFound, "the message has no attachment %d", o.Attachment)
	}
	return s.store.MarkSeen(record.ID, seq, api.Seen{By: c.Name, At: store.Now(), Attachment: o.Attachment})
}

// Resend uploads a message's failed attachments again.
func (s *Service) Resend(ctx context.Context, c Caller, ref string, seq int64) (e api.Entry, err error) {
	err = s.review(ctx, c, ref, act, func(ctx context.Context, h *held) error {
		h.resending.Lock()
		defer h.resending.Unlock()
		if e, err = s.message(h.id, seq); err != nil {
			return err
		}
		if e.Call.State == api.Running {
			return Refuse(api.Conflict, "the message's files are still being sent")
		}
		if !slices.ContainsFunc(e.Delivery.Attachments, func(a supervisor.Attachment) bool { return a.Reason != "" && a.Artifact != "" }) {
			return Refuse(api.Conflict, "the message has no stored file whose upload failed")
		}
		result := h.session.Resend(ctx, e.Call.ID, *e.Delivery)
		if result.Delivery == nil {
			return Refuse(api.Conflict, "%s", result.Content)
		}
		s.metrics.countUploads(*result.Delivery, e.Delivery.Attachments)
		e.Delivery = result.Delivery
		return s.store.SetDelivery(h.id, seq, *e.Delivery)
	})
	return e, err
}
