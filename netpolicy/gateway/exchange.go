package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/cordon-run/cordon/netpolicy/gateway/internal/mask"
)

// An exchange is one request that has been allowed, and its answer.
type exchange struct {
	*inspection
	http.ResponseWriter
	request *request
	rules   *rules
	// secrets are the host's. Masks is empty if there are none.
	secrets []secret
	masks   mask.Set
}

func (x *exchange) forward(r *http.Request) {
	if len(x.secrets) > 0 {
		x.masks = x.rules.masks
	}
	if r.ProtoMajor == 1 {
		_ = http.NewResponseController(x.ResponseWriter).EnableFullDuplex()
		if r.Close { // The client may have closed its side and still wait for the answer.
			r = r.WithContext(outliving{x.ctx, r.Context()})
		}
	}
	proxy := httputil.ReverseProxy{
		Transport: x.transport, Rewrite: x.rewrite, ModifyResponse: x.screen, ErrorHandler: x.failed,
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}
	proxy.ServeHTTP(x, r)
	x.masks.Header(x.Header()) // The trailers.
}

// An outliving context has a request's values and ends only with its link.
type outliving struct {
	context.Context
	request context.Context
}

func (c outliving) Value(key any) any {
	if key == http.ServerContextKey {
		return c.request.Value(key)
	}
	return c.Context.Value(key)
}

func (x *exchange) rewrite(p *httputil.ProxyRequest) {
	in, out := p.In, p.Out
	out.URL.Scheme, out.URL.Host, out.URL.User = "http", x.String(), nil
	if x.secure {
		out.URL.Scheme = "https"
	}
	// Undo what ReverseProxy and the URL's parser tidy up.
	out.URL.RawQuery, out.Trailer = in.URL.RawQuery, in.Trailer
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := in.Header[name]; ok {
			out.Header[name] = values
		}
	}
	if x.forwarded { // The proxy would go to whatever port this names.
		out.Host = strings.TrimSuffix(out.URL.Host, ":80")
	} else if !strings.HasPrefix(x.request.path, "//") {
		out.URL.Opaque = x.request.path
	}
	if len(x.secrets) == 0 {
		return
	}
	if x.secure {
		x.masks = x.masks.WithText(reveal(out.Header, x.secrets)...)
	}
	// The answer must be one that can be searched for secrets.
	out.Header.Del("Sec-WebSocket-Extensions")
	narrowCodings(out.Header)
}

func narrowCodings(h http.Header) {
	var kept []string
	narrowed := false
	for offer := range strings.SplitSeq(strings.Join(h["Accept-Encoding"], ","), ",") {
		if coding, _, _ := strings.Cut(offer, ";"); mask.Readable(coding) {
			kept = append(kept, strings.TrimSpace(offer))
		} else if strings.TrimSpace(offer) != "" {
			narrowed = true
		}
	}
	if narrowed && kept == nil {
		kept = []string{"identity"}
	}
	if narrowed {
		h.Set("Accept-Encoding", strings.Join(kept, ", "))
	}
}

// screen masks the secrets in an answer's body.
func (x *exchange) screen(r *http.Response) error {
	if x.forwarded && r.StatusCode == http.StatusProxyAuthRequired {
		return fmt.Errorf("the host's proxy, which %s names, wants other credentials", x.route.plain.Variable)
	}
	if len(x.masks) == 0 {
		return nil
	}
	if conn, ok := r.Body.(io.ReadWriteCloser); ok && r.StatusCode == http.StatusSwitchingProtocols {
		x.masks.Header(r.Header)
		r.Status = "" // It would be passed on as it came.
		if r.Body = (upgraded{x.masks.Reader(conn), conn}); x.request.upgrade == "websocket" {
			r.Body = upgraded{x.masks.WebSocket(conn), conn}
		}
		return nil
	}
	var masked io.Reader
	switch coding := strings.ToLower(strings.Join(r.Header["Content-Encoding"], ",")); {
	case r.ContentLength == 0 || r.Request.Method == http.MethodHead || r.StatusCode == http.StatusNotModified:
		return nil
	case coding == "" || coding == "identity":
		masked = x.masks.Reader(r.Body)
	case !mask.Readable(coding) || r.StatusCode == http.StatusPartialContent:
		return fmt.Errorf("the answer has the content coding %.40q, and cannot be searched for secrets; ask for it whole, with Accept-Encoding: identity", r.Header.Get("Content-Encoding"))
	default:
		masked, r.ContentLength = x.masks.Compressed(r.Body, coding == "deflate"), -1
		r.Header.Del("Content-Length")
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{masked, r.Body}
	return nil
}

type upgraded struct {
	io.Reader
	io.WriteCloser
}

func (u upgraded) CloseWrite() error {
	if half, ok := u.WriteCloser.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// WriteHeader masks headers, and keeps the server from adding any.
func (x *exchange) WriteHeader(status int) {
	if status == http.StatusContinue { // The client gets its own when the body is first read.
		return
	}
	h := x.Header()
	x.masks.Header(h)
	for _, name := range []string{"Date", "Content-Type"} {
		if _, ok := h[name]; !ok {
			h[name] = nil
		}
	}
	x.ResponseWriter.WriteHeader(status)
}

// Unwrap lets the proxy flush and hijack.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) failed(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil {
		panic(http.ErrAbortHandler)
	}
	failure := err.Error()
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		failure = fmt.Sprintf("the certificate of %s is not trusted (%v); if its authority is your own, add that to egress.roots", x.link, bad.Err)
	}
	failure = fmt.Sprintf("%.1000s", x.masks.String(failure)) // It may quote the server.
	v := x.verdict
	v.Reason = ""
	x.record(v, x.request.String(), failure)
	http.Error(w, strings.TrimSpace(explain(failure)), http.StatusBadGateway)
}
