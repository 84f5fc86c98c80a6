package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/cordon-run/cordon/supervisor/api"
)

// Only the private socket and a fleet's tunnels heed these.
const (
	// CallerHeader tells a session's holder whose request another process passes on.
	CallerHeader = "Cordon-Caller"
	// SeenHeader has what the sender knows of a fleet's state.
	SeenHeader = "Cordon-Seen"
)

// A Peer is another process of Cordon's. It takes requests as a Caller's or, without one, as a client's.
type Peer struct {
	id        string
	transport http.RoundTripper
	caller    *Caller
	fleet     *member
}

func (s *Service) peer(id string, c *Caller) *Peer {
	if s.fleet != nil {
		return &Peer{id, s.fleet.Transport(), c, s.fleet}
	}
	return &Peer{id: "localhost", caller: c, transport: socketTransport(s.presence.socket(id), errElsewhere)}
}

// socketTransport reaches a private socket. absent, unless it is nil, is its error if no one listens.
func socketTransport(socket string, absent error) http.RoundTripper {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err != nil {
			return nil, cmp.Or(absent, err)
		}
		return conn, nil
	}}
}

// Ask posts nothing to a route of a private socket, and returns the answer.
func Ask(ctx context.Context, socket, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost"+path, nil)
	if err != nil {
		return "", err
	}
	response, err := socketTransport(socket, nil).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	} else if response.StatusCode != http.StatusOK {
		return "", errors.New(string(text))
	}
	return string(text), nil
}

// RoundTrip takes no notice of the URL's scheme and host.
func (p *Peer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host = "http", p.id
	if r.Header.Del(CallerHeader); p.caller != nil {
		who, _ := json.Marshal(p.caller) // It has only text, numbers and a flag.
		r.Header.Set(CallerHeader, string(who))
		// E2B's SDKs name a sandbox's user there.
		if _, _, named := r.BasicAuth(); !named {
			r.Header.Del("Authorization")
		}
	}
	if p.fleet != nil {
		r.Header.Set(SeenHeader, strconv.FormatInt(p.fleet.Seen(), 10))
	}
	return p.transport.RoundTrip(r)
}

// Explain gives a code to the failure of a request to it.
func (p *Peer) Explain(err error) error {
	if _, refused := errors.AsType[*api.Problem](err); !refused && p.fleet == nil {
		return Refuse(api.Conflict, "the process that held the session ended before it had answered: %v", err)
	}
	return unanswered(err)
}

// Client needs no Close. It leaves it to its own client to try again when the peer is busy.
func (p *Peer) Client() *api.Client {
	c, _ := api.NewClient(api.Config{URL: "http://localhost", Transport: impatient{p}}) // The URL is one.
	return c
}

type impatient struct{ *Peer }

func (i impatient) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := i.Peer.RoundTrip(r)
	if err == nil {
		response.Header.Del("Retry-After")
	}
	return response, err
}

// tagMark is in no id or secret.
const tagMark = "_at_"

// Tagged returns the other front whose Tag a name ends with, if that lives.
func (s *Service) Tagged(name string) *Peer {
	_, id, _ := strings.Cut(name, tagMark)
	if s.IsFront() && id != s.fleet.ID() {
		for _, m := range s.fleet.Members() {
			if m.ID == id && !m.Worker {
				return s.peer(id, nil)
			}
		}
	}
	return nil
}

// Worker returns the one with this name or id.
func (s *Service) Worker(c Caller, name string) (*Peer, error) {
	if err := c.may(oversee); err != nil {
		return nil, err
	}
	if s.IsFront() {
		for _, m := range s.fleet.Members() {
			if m.Worker && (m.Name == name || m.ID == name) {
				return s.peer(m.ID, &c), nil
			}
		}
	}
	return nil, Refuse(api.NotFound, "there is no worker %.100q", name)
}

// Lead returns the front that answers for the audit log, so that its records have one set of numbers, unless that is this one.
func (s *Service) Lead(c Caller) *Peer {
	if !s.IsFront() {
		return nil
	}
	for _, m := range s.fleet.Members() {
		if !m.Worker && !m.Silent && m.ID < s.fleet.ID() {
			return s.peer(m.ID, &c)
		}
	}
	return nil
}
