package httpapi

import (
	"context"

	"github.com/cordon-run/cordon/cmd/internal/discuss"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/published"
)

type inThread struct {
	InPublished
	Thread string `path:"thread"`
}

// InComment is the input of a route below a comment.
type InComment struct {
	InPublished
	Comment string `path:"comment"`
}

const forPeople = "For commenters and admins."

func threadRoutes(r router) {
	svc := r.svc
	onThread := func(o operation, handle func(c service.Caller, id, thread string) (published.Thread, error)) {
		returns(r, o, func(_ context.Context, c service.Caller, in *inThread) (published.Thread, error) {
			return handle(c, in.Artifact, in.Thread)
		})
	}
	onComment := func(o operation, handle func(c service.Caller, id, comment string) (published.Thread, error)) {
		returns(r, o.about(forPeople), func(_ context.Context, c service.Caller, in *InComment) (published.Thread, error) {
			return handle(c, in.Artifact, in.Comment)
		})
	}
	returns(r, op("getDiscussion", "GET /published/{published}/threads", "Get it with all its threads"),
		func(_ context.Context, c service.Caller, in *InPublished) (published.Discussion, error) {
			return svc.Discussion(c, in.Artifact)
		})
	onThread(op("getThread", "GET /published/{published}/threads/{thread}", "Get a thread"), svc.Thread)
	onThread(op("resolveThread", "POST /published/{published}/threads/{thread}/resolve", "Resolve a thread, and withdraw what waits in it").about(forPeople), svc.Resolve)
	onThread(op("reopenThread", "POST /published/{published}/threads/{thread}/reopen", "Open a thread again").about(forPeople), svc.Reopen)

	tooLong := discuss.Refuse(published.TooLarge, "the comment is far longer than %d bytes (16 KiB), the most that one may have", published.MaxComment)
	returns(r, op("comment", "POST /published/{published}/comments", "Start a thread, or add to one").about(forPeople).creates().upTo(maxJSON, tooLong),
		func(_ context.Context, c service.Caller, in *publishedWith[published.NewComment]) (published.Comment, error) {
			return svc.Comment(c, in.Artifact, in.Body)
		})
	onComment(op("handOver", "POST /published/{published}/comments/{comment}/hand-over", "Hand a comment to the agent, for the first time or again"), svc.HandOver)
	onComment(op("withdraw", "POST /published/{published}/comments/{comment}/withdraw", "Take back a hand-over that has no answer yet"), svc.Withdraw)

	lists(r, op("getTrace", "GET /published/{published}/comments/{comment}/trace", "List what watches decided about a comment"),
		func(_ context.Context, c service.Caller, in *InComment) ([]published.Step, error) {
			return svc.Trace(c, in.Artifact, in.Comment)
		})
	type adding struct {
		InComment
		Body published.Step
	}
	does(r, op("addStep", "POST /published/{published}/comments/{comment}/trace", "Add to a comment's trace").about("For agents and admins."),
		func(_ context.Context, c service.Caller, in *adding) error {
			return svc.AddStep(c, in.Artifact, in.Comment, in.Body)
		})
}
