package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/published"
)

var statuses = map[api.Code]int{
	api.Invalid:      http.StatusUnprocessableEntity,
	api.Unauthorized: http.StatusUnauthorized,
	api.Forbidden:    http.StatusForbidden,
	api.NotFound:     http.StatusNotFound,
	api.Conflict:     http.StatusConflict,
	api.Gone:         http.StatusGone,
	api.TooLarge:     http.StatusRequestEntityTooLarge,
	api.TooSlow:      http.StatusRequestTimeout,
	api.Busy:         http.StatusTooManyRequests,
	api.Stopping:     http.StatusServiceUnavailable,
	api.Unavailable:  http.StatusServiceUnavailable,
	api.Internal:     http.StatusInternalServerError,
}

// Refuse returns a Problem with the status that goes with its code.
func Refuse(code api.Code, format string, args ...any) *api.Problem {
	status := statuses[code]
	return &api.Problem{Status: status, Title: http.StatusText(status), Code: code, Detail: strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD")}
}

// ProblemOf returns any error as a Problem. One that is none is the server's fault.
func ProblemOf(err error) *api.Problem {
	if errors.Is(err, context.Canceled) {
		return Refuse(api.Conflict, "the request was cancelled")
	}
	return classify(api.Internal, err)
}

// classify gives a code to an error that has none yet.
func classify(code api.Code, err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	if errors.Is(err, store.ErrUnreachable) || errors.Is(err, store.ErrNotHeld) {
		code = api.Unavailable
	}
	if refusal, ok := errors.AsType[*published.Refusal](err); ok {
		codes := map[published.Reason]api.Code{published.Missing: api.NotFound, published.Invalid: api.Invalid, published.TooLarge: api.TooLarge}
		return because(refusal.Reason, Refuse(cmp.Or(codes[refusal.Reason], api.Conflict), "%v", err))
	}
	return Refuse(code, "%v", err)
}

// Is reports whether err is a Problem with this code.
func Is(err error, code api.Code) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Code == code
}

func because(reason published.Reason, p *api.Problem) *api.Problem {
	p.Reason = reason
	return p
}

// HasReason reports whether err is a Problem with this reason.
func HasReason(err error, reason published.Reason) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Reason == reason
}

var errStopping = Refuse(api.Stopping, "the server is stopping; send the request again once it is back")

func noSession(ref string) error {
	return Refuse(api.NotFound, "there is no session %.100q", ref)
}
