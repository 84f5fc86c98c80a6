package httpapi

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

// writePatience is how long a client may leave an answer unread.
const writePatience = 30 * time.Second

// An exchange is the answer to one request, and what is to be logged of it.
type exchange struct {
	http.ResponseWriter
	control *http.ResponseController
	body    *body
	status  int
	// early says that the answer began before the body had ended.
	early bool
	held  []byte
	// route is the pattern that matched, and fault is the detail of a problem that is the server's.
	route, caller, fault string
}

func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

func (e *exchange) WriteHeader(status int) {
	if e.status != 0 {
		return
	}
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		e.status = status
		// Otherwise the answer would wait for the rest of the body.
		if e.early = e.body != nil && !e.body.whole.Load(); e.early {
			e.Header().Set("Connection", "close")
		}
	}
	if !e.holding() {
		e.ResponseWriter.WriteHeader(status)
	}
}

func (e *exchange) Write(p []byte) (int, error) {
	if e.WriteHeader(http.StatusOK); e.holding() {
		e.held = append(e.held, p...)
		return len(p), nil
	}
	_ = e.control.SetWriteDeadline(time.Now().Add(writePatience)) // The write fails too.
	return e.ResponseWriter.Write(p)
}

// Flush is for handlers that look for an http.Flusher.
func (e *exchange) Flush() { _ = e.FlushError() }

func (e *exchange) FlushError() error {
	if e.WriteHeader(http.StatusOK); e.holding() {
		return nil
	}
	return errors.Join(e.control.SetWriteDeadline(time.Now().Add(writePatience)), e.control.Flush())
}

// Note says for the log and the metrics which route answers a request, and to whom.
func Note(w http.ResponseWriter, route, caller string) {
	if e, ok := w.(*exchange); ok {
		e.route, e.caller = route, caller
	}
}

// Explain returns an error as a Problem and sets the headers that go with it, for
// a handler that writes the answer itself.
func Explain(w http.ResponseWriter, err error) *api.Problem {
	p := (*problem)(service.ProblemOf(err))
	maps.Copy(w.Header(), p.GetHeaders())
	noteFault(w, p)
	return (*api.Problem)(p)
}

func noteFault(w http.ResponseWriter, p *problem) {
	if e, ok := w.(*exchange); ok && p.Code == api.Internal {
		e.fault = p.Detail
	}
}

// observe bounds, counts, traces and logs each request.
func (s *Server) observe(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.active.Add(1)
		defer s.active.Add(-1)
		start := time.Now()
		e := &exchange{ResponseWriter: w, control: http.NewResponseController(w)}
		ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		ctx, span := otel.Tracer("github.com/cordon-run/cordon").Start(ctx, "request", trace.WithSpanKind(trace.SpanKindServer))
		r = r.WithContext(ctx)
		if r.ContentLength != 0 {
			e.body = s.newBody(r.Body, e.control)
			r.Body = e.body
			defer e.body.finish()
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		defer func() {
			cause := recover()
			if cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so.
				s.log.Error("a request's handler panicked", "cause", cause, "stack", string(debug.Stack()))
				if e.status == 0 {
					cause = nil
					Fail(e, service.Refuse(api.Internal, "the server failed; its log has the cause"))
				}
			}
			s.report(ctx, e, r, span, time.Since(start))
			if cause != nil {
				panic(http.ErrAbortHandler)
			}
			e.refuse()
		}()
		next(e, r)
	}
}

// report leaves out the query, which may name a user's files.
func (s *Server) report(ctx context.Context, e *exchange, r *http.Request, span trace.Span, took time.Duration) {
	route, status, level := cmp.Or(e.route, "none"), cmp.Or(e.status, http.StatusOK), slog.LevelDebug
	s.requests.count.WithLabelValues(route, strconv.Itoa(status)).Inc()
	s.requests.durations.WithLabelValues(route).Observe(took.Seconds())
	span.SetName(route)
	span.SetAttributes(attribute.String("http.route", route), attribute.Int("http.response.status_code", status), attribute.String("cordon.token", e.caller))
	attrs := []slog.Attr{
		slog.String("method", r.Method), slog.String("path", r.URL.Path[:min(len(r.URL.Path), 300)]), slog.Int("status", status),
		slog.String("token", e.caller), slog.Int64("ms", took.Milliseconds()),
	}
	switch status {
	case http.StatusInternalServerError:
		level, attrs = slog.LevelError, append(attrs, slog.String("error", e.fault))
		span.SetStatus(codes.Error, "")
	case http.StatusUnauthorized, http.StatusForbidden:
		level, attrs = slog.LevelWarn, append(attrs, slog.String("from", r.RemoteAddr))
	}
	span.End()
	s.log.LogAttrs(ctx, level, "request", attrs...)
}

type requestMetrics struct {
	count     *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

func newRequestMetrics(registry prometheus.Registerer) *requestMetrics {
	made := promauto.With(registry)
	return &requestMetrics{
		made.NewCounterVec(prometheus.CounterOpts{Name: "cordon_http_requests_total", Help: "Requests that were answered."}, []string{"route", "status"}),
		made.NewHistogramVec(prometheus.HistogramOpts{
			Name: "cordon_http_request_duration_seconds", Help: "How long they took.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"route"}),
	}
}
