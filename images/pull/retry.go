package pull

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const (
	// A request is tried this often in a row without getting further, and maxTries in all.
	triesInARow = 4
	maxTries    = 50
)

// firstPause triples with each try.
var firstPause = 250 * time.Millisecond

// advanced marks a failure that came after some progress.
type advanced struct{ error }

func (a advanced) Unwrap() error { return a.error }

func (r *registry) retry(ctx context.Context, try func() error) error {
	pause := firstPause
	for tries, inARow := 1, 1; ; tries, inARow, pause = tries+1, inARow+1, pause*3 {
		err := try()
		if errors.As(err, new(advanced)) {
			inARow, pause = 1, firstPause
		}
		if err == nil || !mayPass(err) || inARow == triesInARow || tries == maxTries || ctx.Err() != nil {
			return r.explain(err)
		}
		r.progress.say("Trying again: %v", err)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// status is the HTTP status that err reports, or 0.
func status(err error) int {
	if e := new(transport.Error); errors.As(err, &e) {
		return e.StatusCode
	}
	return 0
}

func mayPass(err error) bool {
	if code := status(err); code != 0 {
		return code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= 500
	}
	if dns := new(net.DNSError); errors.As(err, &dns) {
		return !dns.IsNotFound
	}
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENETUNREACH) {
		return false
	}
	return errors.As(err, new(*net.OpError)) || errors.As(err, new(brokenOff)) || errors.Is(err, errStalled) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func (r *registry) explain(err error) error {
	switch code := status(err); {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fmt.Errorf(`%s refused access %s; check its name, or run "docker login %s" (%w)`, r.host, r.login.refusal(), r.host, err)
	case code == http.StatusTooManyRequests:
		return fmt.Errorf(`%s limits how often you may pull; try later, or run "docker login %s" (%w)`, r.host, r.host, err)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("%w; to trust a private authority, name its certificate in SSL_CERT_FILE", err)
	case errors.Is(err, http.ErrSchemeMismatch) && !r.network.local:
		return fmt.Errorf("%s does not speak HTTPS, and %w", r.host, errPlainHTTP)
	case code == 0 && (errors.As(err, new(*net.OpError)) || errors.Is(err, errStalled)):
		return fmt.Errorf("cannot reach %s; check its name, the network and HTTPS_PROXY (%w)", r.host, err)
	}
	return err
}
