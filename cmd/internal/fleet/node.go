// Package fleet joins a process to others through NATS JetStream, which holds all that
// they share: who is there, the store's ledger, contents and the audit log. Requests
// between them go through NATS too, so a worker needs no port.
package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/cmd/internal/service"
)

// Options say which fleet to join.
type Options struct {
	// URL lists NATS servers, with commas between. It may have a user and a password, or a token.
	URL string
	// Name tells fleets in one NATS account apart.
	Name string
	// Credentials is a file with a user's JWT and seed, or with an NKey seed alone.
	Credentials string
	// CA, Cert and Key are files for TLS.
	CA, Cert, Key string
	// InProcess, if set, is a server that needs no network to be reached.
	InProcess nats.InProcessConnProvider
	// Creates has the fleet made if it is not there.
	Creates bool
	// Storage, unless it is 0, becomes the limit of its contents.
	Storage int64
	Log     *slog.Logger
}

// A Node is one life of a process in a fleet. It is safe for concurrent use.
type Node struct {
	id   string
	name string
	log  *slog.Logger
	nats *nats.Conn
	js   jetstream.JetStream
	// ended is when the Node closes, and work counts what runs until then.
	ended context.Context
	end   context.CancelFunc
	work  sync.WaitGroup

	ledger, roll, contents, records stream
	secret                          string

	feed    feed
	members members
	tunnels tunnels
	audit   sharedAudit
	recent  recentChunks
}

var _ service.Fleet = (*Node)(nil)

// connectTime bounds the first contact, so that a wrong address is named quickly.
const connectTime = 3 * time.Second

// Join connects, and checks that the fleet is one of this version's. Close must follow.
func Join(ctx context.Context, o Options) (_ *Node, err error) {
	if !regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`).MatchString(o.Name) {
		return nil, fmt.Errorf("%.100q cannot name a fleet: use up to 32 small letters, digits and dashes", o.Name)
	}
	n := &Node{id: service.NewID(), name: o.Name, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler))}
	if n.nats, err = n.connect(o); err != nil {
		return nil, explainContact(o.URL, err)
	}
	n.ended, n.end = context.WithCancel(context.Background())
	if n.js, err = jetstream.New(n.nats); err == nil {
		err = n.openTunnels()
	}
	if err == nil { // Its answers show that the server has had the subscription too.
		err = n.openStreams(ctx, o)
	}
	if err != nil {
		err = explainContact(o.URL, cmp.Or(refusal(n.nats.LastError()), err))
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Node) connect(o Options) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name("cordon " + n.id), nats.Timeout(connectTime), nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond),
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3), nats.IgnoreAuthErrorAbort(),
		// What was sent during a break would arrive late, when its sender has given up on it.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				n.log.Warn("lost NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(c *nats.Conn) { n.log.Info("reached NATS again", "server", c.ConnectedUrlRedacted()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { n.log.Warn("NATS complains", "error", err) }),
	}
	if o.InProcess != nil {
		options = append(options, nats.InProcessServer(o.InProcess))
	}
	if o.Credentials != "" {
		option, err := credentials(o.Credentials)
		if err != nil {
			return nil, err
		}
		options = append(options, option)
	}
	if o.CA != "" {
		options = append(options, nats.Secure(&tls.Config{MinVersion: tls.VersionTLS12}), nats.RootCAs(o.CA))
	}
	if o.Cert != "" || o.Key != "" {
		options = append(options, nats.ClientCert(o.Cert, o.Key))
	}
	if err := checkPrivacy(o); err != nil {
		return nil, err
	}
	return nats.Connect(o.URL, options...)
}

// redacted leaves out passwords and tokens.
func redacted(urls string) string {
	list := strings.Split(urls, ",")
	for i, one := range list {
		if at := strings.LastIndex(one, "@"); at >= 0 {
			scheme, _, named := strings.Cut(one[:at], "://")
			if list[i] = one[at+1:]; named {
				list[i] = scheme + "://" + list[i]
			}
		}
	}
	return strings.Join(list, ",")
}

// refusal returns err if it is the server's saying no.
func refusal(err error) error {
	if errors.Is(err, nats.ErrPermissionViolation) {
		return err
	}
	return nil
}

func explainContact(urls string, err error) error {
	var fix string
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		err = errors.New("that is no URL") // Its text would have the password.
		fix = "; write nats://HOST:PORT or tls://HOST:PORT"
	}
	switch {
	case errors.Is(err, nats.ErrNoServers):
		fix = "; check the address, and that the server runs"
	case errors.Is(err, nats.ErrAuthorization):
		fix = "; check --nats-creds, or the password in the URL"
	case errors.Is(err, nats.ErrPermissionViolation):
		fix = "; the user needs $JS.API.>, _INBOX.> and cordon.>"
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		fix = "; turn JetStream on for the server and the account"
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		fix = "; name its authority's certificate with --nats-ca"
	}
	return fmt.Errorf("NATS at %s: %w%s", redacted(urls), err, fix)
}

// ID names this life of the process.
func (n *Node) ID() string { return n.id }

// Life ends with Abort or Close.
func (n *Node) Life() context.Context { return n.ended }

// Secret is the same for all members, and for the fleet's whole life.
func (n *Node) Secret() string { return n.secret }

// subject takes what follows the fleet's own part.
func (n *Node) subject(parts ...string) string {
	return "cordon." + n.name + "." + strings.Join(parts, ".")
}

// every runs a chore at an interval until the Node closes.
func (n *Node) every(interval time.Duration, chore func()) {
	n.work.Go(func() {
		tick := time.NewTicker(interval)
		defer tick.Stop()
		for {
			select {
			case <-n.ended.Done():
				return
			case <-tick.C:
				chore()
			}
		}
	})
}

// Abort has all that waits for NATS give up, ahead of Close.
func (n *Node) Abort() {
	n.end()
	n.tunnels.closeAll()
}

// Close ends all that the Node does. A member that has not left is taken for dead in time.
func (n *Node) Close() {
	n.Abort()
	n.work.Wait()
	n.audit.close()
	_ = n.nats.FlushTimeout(time.Second) // The others notice in any case.
	n.nats.Close()
}
