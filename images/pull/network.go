package pull

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

var (
	errPlainHTTP = errors.New("plain HTTP is allowed only for a registry on loopback")
	errStalled   = errors.New("the server has stopped answering")

	// patience is how long a server or a credential helper may stay silent.
	patience = time.Minute
)

// A network carries every request of a pull, including redirected ones and those for tokens.
type network struct {
	*http.Transport
	// local says that the registry is on loopback.
	local bool
}

func newNetwork(host string) *network {
	return &network{local: isLoopback(&url.URL{Host: host}), Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: parallelLayers,
		DisableCompression:  true, // Digests are of the bytes as stored.
	}}
}

func isLoopback(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname())
	return addr.IsLoopback() || u.Hostname() == "localhost"
}

func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" && (!n.local || !isLoopback(req.URL)) {
		return nil, errPlainHTTP
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	body := &watchedBody{ctx: ctx, cancel: cancel, timer: time.AfterFunc(patience, func() { cancel(errStalled) })}
	resp, err := n.Transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		defer body.stop()
		return nil, body.reason(err)
	}
	body.ReadCloser, resp.Body = resp.Body, body
	return resp, nil
}

// A watchedBody fails when the server falls silent.
type watchedBody struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

// brokenOff marks a response that failed part of the way through.
type brokenOff struct{ error }

func (b brokenOff) Unwrap() error { return b.error }

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(patience)
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = brokenOff{fmt.Errorf("the download broke off: %w", b.reason(err))}
	}
	return n, err
}

func (b *watchedBody) reason(err error) error {
	if b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}

func (b *watchedBody) stop() {
	b.timer.Stop()
	b.cancel(nil)
}

func (b *watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}
