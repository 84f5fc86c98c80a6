package supervisor

import (
	"context"

	"github.com/cordon-run/cordon/sandbox"
)

func (r *run) file(ctx context.Context, request sandbox.FileRequest) {
	ctx, cancel := r.withTimeout(ctx, 0)
	defer cancel()
	request.MaxOutput = r.limits.Output
	r.guarded(func(at sandbox.Place) int {
		reply, err := r.placement.box.File(ctx, at, request)
		switch {
		case err != nil && ctx.Err() != nil:
			r.stopped(context.Cause(ctx))
		case err != nil:
			r.fail(err)
		case reply.Failed:
			r.result.Status = Failed
		}
		r.text = reply.Text
		return 0
	})
}

func filePath(r sandbox.FileRequest) string {
	switch {
	case r.Read != nil:
		return r.Read.Path
	case r.Write != nil:
		return r.Write.Path
	case r.Edit != nil:
		return r.Edit.Path
	case r.Glob != nil:
		return r.Glob.Path
	}
	return r.Grep.Path
}
