package httpapi

import (
	"context"
	"net/http"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// InEntry is the input of a route below an entry of a transcript.
type InEntry struct {
	InSession
	Seq int64 `path:"seq" minimum:"1"`
}

type transcriptPage struct {
	InSession
	View   api.View `query:"view" enum:"brief,ordinary,transcript" doc:"By default transcript, which has all."`
	After  int64    `query:"after" default:"-1" minimum:"-1" doc:"Gives the oldest entries after this seq. Without it, the newest."`
	Before int64    `query:"before" minimum:"0" doc:"Gives only entries before this seq."`
	Limit  int      `query:"limit" minimum:"0" maximum:"500" doc:"By default 50. A page of large entries has fewer."`
}

func transcriptRoutes(r router) {
	svc := r.svc
	returns(r, op("getTranscript", "GET /sessions/{session}/transcript", "Get a page of the transcript").at(anywhere),
		func(_ context.Context, c service.Caller, in *transcriptPage) (api.Transcript, error) {
			p := api.TranscriptQuery{View: in.View, Before: in.Before, Limit: in.Limit}
			if in.After >= 0 {
				p.After = &in.After
			}
			return svc.Transcript(c, in.Session, p)
		})
	type posting struct {
		InSession
		Body api.NewEntry
	}
	returns(r, op("addText", "POST /sessions/{session}/transcript", "Add the model's plain text, or what the user said").creates(),
		func(ctx context.Context, c service.Caller, in *posting) (api.Entry, error) {
			return svc.AddText(ctx, c, in.Session, in.Body)
		})
	type opening struct {
		InEntry
		Body *api.SeenRequest
	}
	does(r, op("markSeen", "POST /sessions/{session}/transcript/{seq}/seen", "Record that you have opened a message or one of its files").
		about("For viewers and admins.").at(anywhere),
		func(_ context.Context, c service.Caller, in *opening) error {
			return svc.MarkSeen(c, in.Session, in.Seq, orZero(in.Body))
		})
	returns(r, op("resend", "POST /sessions/{session}/transcript/{seq}/resend", "Upload a message's failed attachments again"),
		func(ctx context.Context, c service.Caller, in *InEntry) (api.Entry, error) {
			return svc.Resend(ctx, c, in.Session, in.Seq)
		})
	writes(r, op("watchCall", "GET /sessions/{session}/calls/{call}/output", "Watch a running call's output").at(ifHeld).
		givesRaw(`The events stdout and stderr, each {"text": "…"}, from the last 64 KiB on, and then end. A flood is thinned out.`, eventsType), r.watch)
	briefRoutes(r)
	receivedRoutes(r)
}

func (s *Server) watch(w http.ResponseWriter, r *http.Request, c service.Caller, in *inCall) error {
	events := newEventStream(w)
	stdout, stderr := events.text("stdout"), events.text("stderr")
	err := s.svc.Watch(r.Context(), c, in.Session, in.Call, stdout, stderr)
	stdout.finish()
	if stderr.finish(); err == nil {
		_ = send(events, "end", 0, struct{}{}) // A client that has gone cannot be told.
	}
	return events.end(err)
}

func briefRoutes(r router) {
	svc := r.svc
	returns(r, op("getBrief", "GET /sessions/{session}/brief", "Say how brief mode stands, with the model's instructions"),
		func(ctx context.Context, c service.Caller, in *InSession) (supervisor.Brief, error) {
			return svc.Brief(ctx, c, in.Session)
		})
	type switching struct {
		InSession
		Body api.BriefSwitch
	}
	returns(r, op("setBrief", "PUT /sessions/{session}/brief", "Turn brief mode on or off"),
		func(ctx context.Context, c service.Caller, in *switching) (supervisor.Brief, error) {
			return svc.SetBrief(ctx, c, in.Session, in.Body)
		})
	type ending struct {
		InSession
		Body *supervisor.TurnEnd
	}
	returns(r, op("endTurn", "POST /sessions/{session}/end-turn", "Report that the model has ended its turn").
		about("If the answer has a reminder, give that to the model and let it go on."),
		func(ctx context.Context, c service.Caller, in *ending) (api.Reminder, error) {
			return svc.EndTurn(ctx, c, in.Session, orZero(in.Body))
		})
}
