package httpapi

import (
	"context"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/audit"
)

func auditRoutes(r router) {
	svc := r.svc
	returns(r, op("searchAudit", "GET /audit", "Search the audit log, newest first").at(atLead).about(forOverseers),
		func(ctx context.Context, c service.Caller, in *api.AuditQuery) (api.AuditPage, error) {
			return svc.Audit(ctx, c, *in)
		})
	type inRecord struct {
		Seq int64 `path:"record" minimum:"1" maximum:"9007199254740991"`
	}
	lists(r, op("getAuditRecord", "GET /audit/{record}", "Get a record whole, with the first 100 of the same call").at(atLead).about(forOverseers),
		func(ctx context.Context, c service.Caller, in *inRecord) ([]audit.Record, error) {
			return svc.AuditRecords(ctx, c, in.Seq)
		})
	type period struct {
		MS   int64  `query:"period_ms" minimum:"0" maximum:"2592000000" doc:"By default a day."`
		Tool string `query:"tool" maxLength:"100"`
	}
	returns(r, op("getLatency", "GET /latency", "Say how long calls took in each tier").at(atLead).
		about(forOverseers+" It counts the calls in the audit log that ran to an end and needed no approval."),
		func(ctx context.Context, c service.Caller, in *period) (api.Latency, error) {
			return svc.Latency(ctx, c, time.Duration(in.MS)*time.Millisecond, in.Tool)
		})
}
