package e2b

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"

	"connectrpc.com/connect"

	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// A problem is an error as the SDKs read it. The code is the status.
type problem struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// codeDiskFull has the status that the SDKs take for a lack of space.
const codeDiskFull = connect.CodeOutOfRange

var statuses = map[connect.Code]int{
	connect.CodeInvalidArgument: http.StatusBadRequest, connect.CodeUnauthenticated: http.StatusUnauthorized,
	connect.CodePermissionDenied: http.StatusForbidden, connect.CodeNotFound: http.StatusNotFound,
	connect.CodeDeadlineExceeded: http.StatusRequestTimeout, connect.CodeAlreadyExists: http.StatusConflict,
	connect.CodeUnimplemented: http.StatusNotImplemented, connect.CodeUnavailable: http.StatusBadGateway, codeDiskFull: http.StatusInsufficientStorage,
}

var codes = map[api.Code]connect.Code{
	api.Invalid: connect.CodeInvalidArgument, api.TooLarge: connect.CodeInvalidArgument, api.TooSlow: connect.CodeDeadlineExceeded,
	api.Unauthorized: connect.CodeUnauthenticated, api.Forbidden: connect.CodePermissionDenied, api.Conflict: connect.CodeFailedPrecondition,
	api.Busy: connect.CodeResourceExhausted, api.Stopping: connect.CodeUnavailable, api.Unavailable: connect.CodeUnavailable,
}

func errorf(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, errors.New(strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD")))
}

// errGone is new each time, as connect writes to an error.
func errGone() error {
	return errorf(connect.CodeUnavailable, "the sandbox was killed or reached its end of life, or lost its processes to a pause or to the server's restart")
}

func problemOf(w http.ResponseWriter, err error) problem {
	if own, ok := errors.AsType[*connect.Error](err); ok {
		return problem{cmp.Or(statuses[own.Code()], http.StatusInternalServerError), own.Message()}
	}
	p := httpapi.Explain(w, err)
	if p.Code == api.Invalid {
		return problem{http.StatusBadRequest, p.Detail}
	}
	return problem{p.Status, p.Detail}
}

func fail(w http.ResponseWriter, err error) {
	p := problemOf(w, err)
	reply(w, p.Code, p)
}

// failInside answers as the route would: an RPC has errors of its own.
func failInside(w http.ResponseWriter, r *http.Request, err error) {
	switch {
	case strings.Contains(topOf(r), "."):
		_ = connect.NewErrorWriter().Write(w, r, rpcError(err)) // A client that has gone cannot be told.
	case isGone(err):
		fail(w, errGone())
	default:
		fail(w, err)
	}
}

// isGone is for a request inside a sandbox, where the service can miss nothing but that.
func isGone(err error) bool { return service.Is(err, api.NotFound) || service.Is(err, api.Gone) }

func rpcError(err error) error {
	_, own := errors.AsType[*connect.Error](err)
	switch {
	case err == nil || own || errors.Is(err, context.DeadlineExceeded):
		return err
	case isGone(err):
		return errGone()
	}
	p := service.ProblemOf(err)
	return errorf(cmp.Or(codes[p.Code], connect.CodeInternal), "%s", p.Detail)
}

// failure returns why a call did not do what it was to, or nil.
func failure(result supervisor.Result, errno syscall.Errno) error {
	code := connect.CodeInvalidArgument
	switch status := result.Status; {
	case status == supervisor.OK:
		return nil
	case status == supervisor.Cancelled:
		return errGone()
	case status == supervisor.Timeout:
		code = connect.CodeDeadlineExceeded
	case status == supervisor.Denied, status == supervisor.NeedsApproval, errno == syscall.EACCES, errno == syscall.EPERM, errno == syscall.EROFS:
		code = connect.CodePermissionDenied
	case result.NotFound:
		code = connect.CodeNotFound
	case errno == syscall.EEXIST:
		code = connect.CodeAlreadyExists
	case errno == syscall.ENOSPC, errno == syscall.EDQUOT, errno == syscall.EFBIG:
		code = codeDiskFull
	case status != supervisor.Failed && result.Decision != nil: // One that is malformed is never decided.
		code = connect.CodeInternal
	}
	return errorf(code, "%s", result.Content)
}

func reply[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // A client that has gone cannot be told.
}
