package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

const problemType = "application/problem+json"

// A problem is an api.Problem as huma takes errors.
type problem api.Problem

func (p *problem) Error() string             { return p.Detail }
func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return problemType }

func (p *problem) GetHeaders() http.Header {
	switch p.Code {
	case api.Busy, api.Stopping:
		return http.Header{"Retry-After": {"1"}}
	case api.Unauthorized:
		return http.Header{"Www-Authenticate": {`Bearer realm="cordon"`}}
	}
	return nil
}

// withStatus is for a refusal that HTTP has a closer status for.
func withStatus(status int, p *api.Problem) *api.Problem {
	p.Status, p.Title = status, http.StatusText(status)
	return p
}

func malformed(format string, args ...any) *api.Problem {
	return withStatus(http.StatusBadRequest, service.Refuse(api.Invalid, format, args...))
}

// Fail answers a request with an error.
func Fail(w http.ResponseWriter, err error) {
	p := Explain(w, err)
	writeJSON(w, p.Status, problemType, p)
}

func writeJSON[T any](w http.ResponseWriter, status int, contentType string, value T) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = encode(w, value) // A client that has gone cannot be told.
}

// encode writes one line.
func encode[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// humaProblem stands in for huma's own errors, which are about a request's form.
func humaProblem(status int, message string, errs ...error) huma.StatusError {
	var causes []string
	for _, err := range errs {
		if p, ok := errors.AsType[*api.Problem](err); ok {
			return (*problem)(p)
		}
		if detail, ok := errors.AsType[*huma.ErrorDetail](err); ok && len(causes) < 10 {
			causes = append(causes, fmt.Sprintf("%.200s: %.300s", detail.Location, detail.Message))
		}
	}
	if len(causes) > 0 {
		message = strings.Join(causes, "; ")
	}
	code := api.Invalid
	if status == http.StatusRequestEntityTooLarge {
		return (*problem)(tooLarge(maxJSON))
	} else if status >= http.StatusInternalServerError {
		code = api.Internal
	}
	return (*problem)(withStatus(status, service.Refuse(code, "%s", message)))
}
