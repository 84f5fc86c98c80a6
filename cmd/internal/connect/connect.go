// Package connect gives a command its API client: for the server in $CORDON_URL,
// or else for the sessions of this $CORDON_HOME or of the fleet whose front runs there.
package connect

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/local"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

// A Link is safe for concurrent use.
type Link struct {
	// Client is for what opens no session. The rest goes through In and Anew: a
	// session that this process opened would end with it, under whoever had joined.
	*api.Client
	// url is the server's, and host is set if there is none.
	url  string
	host *local.Host
}

// A Work is what a command does with its arguments.
type Work func(ctx context.Context, link *Link, args []string) error

// Run makes a command's RunE. A signal ends work's context, and then decides the exit status.
func Run(work Work) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error { return work.run(args) }
}

func (work Work) run(args []string) error {
	ctx := cli.Interruptible()
	link, err := open()
	if err != nil {
		return err
	}
	defer link.close()
	err = work(ctx, link, args)
	if status, ok := cli.Interrupted(ctx); ok {
		return status
	}
	return link.Explain(err)
}

func serverURL() string { return strings.TrimSpace(os.Getenv("CORDON_URL")) }

func open() (_ *Link, err error) {
	l := &Link{url: serverURL()}
	if l.url != "" {
		if l.Client, err = api.NewClient(api.Config{URL: l.url}); err != nil {
			return nil, errors.New("CORDON_URL: " + err.Error())
		}
		return l, nil
	}
	if l.host, err = local.Open(); err != nil {
		return nil, err
	}
	if front := service.FindFront(filepath.Dir(l.host.Dir())); front != "" {
		if err := l.host.Close(); err != nil {
			return nil, err
		}
		l.host, l.url = nil, "unix:"+front
		l.Client, err = api.NewClient(api.Config{URL: l.url})
		return l, err
	}
	if l.Client, err = api.NewClient(api.Config{URL: l.host.URL}); err != nil {
		return nil, errors.Join(err, l.host.Close())
	}
	return l, nil
}

func (l *Link) close() {
	if l.Close(); l.host != nil {
		if err := l.host.Close(); err != nil {
			cli.Say("%v", err)
		}
	}
}

// Remote reports whether the Link is to a server.
func (l *Link) Remote() bool { return l.host == nil }

// RuleFor returns what a grant by rule would add to the policy, if that is known and can be done.
func (l *Link) RuleFor(approval string) string {
	if l.Remote() {
		return ""
	}
	rule, _ := l.host.RuleFor(service.User, approval) // Then none is offered.
	return rule
}

// Holder returns the socket of the process on this machine that has a session open, if there is one.
func (l *Link) Holder(session string) (socket string, held bool) {
	if l.Remote() {
		return "", false
	}
	return l.host.Holder(service.User, session)
}

// In runs work with a client of the process that holds a session, and starts a
// keeper if none does. It runs work again if that was turned away before it had begun.
func (l *Link) In(ctx context.Context, session string, work func(*api.Client) error) error {
	return l.persist(ctx, func() error {
		if l.Remote() {
			return work(l.Client)
		}
		if socket, held := l.Holder(session); held {
			return at(socket, work)
		}
		if _, err := l.host.Session(service.User, session); err != nil {
			return err
		}
		return l.Anew(work)
	})
}

// Anew runs work with a client of a process that can hold a new session.
func (l *Link) Anew(work func(*api.Client) error) error {
	if l.Remote() {
		return work(l.Client)
	}
	id, release, err := startKeeper()
	if err != nil {
		return err
	}
	defer release()
	return at(l.host.SocketOf(id), work)
}

func at(socket string, work func(*api.Client) error) error {
	client, err := api.NewClient(api.Config{URL: "unix:" + socket})
	if err != nil {
		return err
	}
	defer client.Close()
	return work(client)
}

// persistence is how long a session may take to change hands.
const persistence = 30 * time.Second

func (l *Link) persist(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(persistence)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := try()
		gone := errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED)
		turnedAway := service.Is(err, api.Busy) || service.Is(err, api.Stopping) || gone && Unreachable(err)
		// A server's client has tried again by itself.
		if l.Remote() || !turnedAway || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// Each runs work for every argument, and reports all that failed.
func Each(work func(ctx context.Context, link *Link, arg string) error) Work {
	return func(ctx context.Context, link *Link, args []string) (failure error) {
		for _, arg := range args {
			if err := work(ctx, link, arg); err != nil && ctx.Err() == nil {
				if failure != nil {
					cli.Say("%v", link.Explain(failure))
				}
				failure = err
			}
		}
		return failure
	}
}
