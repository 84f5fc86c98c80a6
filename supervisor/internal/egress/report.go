package egress

import (
	"slices"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway"
)

// maxListed bounds each list of a Report, as a result is bounded.
const maxListed = 20

// A Report holds each kind of event once.
type Report struct {
	// Blocked were refused. Failed were allowed and came to nothing, which the
	// program sees only as a reset. Unlisted passed because of report mode.
	Blocked, Failed, Unlisted []gateway.Event
	// More counts the refusals that Blocked had no room for.
	More int
}

type refusals struct{ Report }

func (r *refusals) add(e gateway.Event) {
	var list *[]gateway.Event
	switch {
	case e.Action != netpolicy.Allow:
		list = &r.Blocked
	case e.Failure != "":
		list = &r.Failed
	case e.Rule == "default" && !e.Closed:
		list = &r.Unlisted
	default:
		return
	}
	switch {
	case slices.ContainsFunc(*list, func(old gateway.Event) bool {
		return old.Host == e.Host && old.Port == e.Port && old.Request == e.Request && old.Rule == e.Rule
	}):
	case len(*list) < maxListed:
		*list = append(*list, e)
	case list == &r.Blocked:
		r.More++
	}
}

func (r *refusals) take() (report Report) {
	report, r.Report = r.Report, Report{}
	return report
}
