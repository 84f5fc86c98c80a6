// Package servecmd is "cordon serve".
package servecmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/console"
	"github.com/cordon-run/cordon/cmd/internal/e2b"
	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/mcpserver"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

// ballast is never touched, but counts as live. A small heap is then collected
// less often, while a large one grows no more than it would.
const ballast = 16 << 20

// Command returns the command. Without join, it hands over to the program that has one if that is needed.
func Command(join Joiner) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [flags]",
		Short: "Serve long-lived sessions over HTTP, MCP and E2B's protocol, and the web console",
		Long: `Serve the HTTP API under /v1, MCP at /mcp, the routes of E2B's SDKs, and the web
console, to which it prints a sign-in link.

The admin token is $CORDON_TOKEN. Without it, one is made and kept in a file that
the log names. Give each agent its own with "cordon token new".

The policy and the session flags hold for every client, which can only narrow them.
Sessions, results and approvals outlast the server.

With --nats it runs no session itself, and is one of any number of fronts to the
machines that run "cordon worker".`,
		Example: `  cordon serve --workspace .
  cordon serve --share /srv/repos --policy agents.yaml --listen unix:/run/cordon/api.sock
  cordon serve --listen :8443 --tls-cert cert.pem --tls-key key.pem
  cordon serve --nats embedded`,
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
	}
	f := addFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		if f.fleet.URL != "" && join == nil {
			return cli.ToFleetProgram()
		}
		log, err := f.log.Logger()
		if err != nil {
			return err
		}
		defer runtime.KeepAlive(make([]byte, ballast))
		return f.serve(cli.Interruptible(), join, log)
	}
	return cmd
}

func (s *flags) serve(ctx context.Context, join Joiner, log *slog.Logger) error {
	serving, badSession := s.serving()
	hosts, origins, badNames := s.names()
	secure, badTLS := newTLS(s.cert, s.key, log)
	if err := errors.Join(s.checkLimits(), badSession, badNames, badTLS); err != nil {
		return err
	}
	listener, url, err := listen(s.listen, secure != nil)
	if err != nil {
		return fmt.Errorf("--listen %s: %w", s.listen, err)
	}
	defer listener.Close() //nolint:errcheck // The server has closed it, if it came to serve.
	flush, err := exportTraces(ctx, log)
	if err != nil {
		return err
	}
	defer flush()

	var fleet *Front
	var membership *service.Membership
	if s.fleet.URL != "" {
		if fleet, err = join(ctx, s.fleet, log); err != nil {
			return err
		}
		defer fleet.Leave()
		membership = &fleet.Membership
	}
	newSupervisor := func(m spec.Machine) (*supervisor.Supervisor, error) {
		if m != serving.Base.Machine || fleet != nil {
			return cli.NewSupervisor(m) // A pool for each would pass the budget.
		}
		return cli.NewPooled(m, s.poolMemory)
	}
	svc, err := service.Open(service.Config{Supervisor: newSupervisor, Serving: serving, Fleet: membership, Limits: s.limits, Version: cli.Version(), Log: log})
	if err != nil {
		return err
	}
	mounts := mcpserver.New(svc, mcpserver.Options{Version: cli.Version(), Log: log}).Mounts(serving.Base.Mode)
	web := console.New(svc)
	links := inviter{web, serving, browserURL(url, listener.Addr(), hosts)}
	mounts["POST "+linkPath] = links
	front := func(next http.HandlerFunc) http.HandlerFunc { return e2b.Front(svc, web.Front(next)) }
	server := httpapi.New(svc, httpapi.Options{Version: cli.Version(), Hosts: hosts, Origins: origins, Mounts: mounts, Front: front, Log: log})
	var source string
	if serving.AdminToken, source, err = adminToken(svc.Dir(), listener.Addr(), fleet); err == nil {
		_, err = server.ServePrivately()
	}
	if err == nil && fleet != nil {
		var members net.Listener
		members, err = fleet.Enter(svc)
		server.ServeMembers(members)
	}
	if err == nil {
		failed := server.Serve(listener, secure)
		log.Info("listening", "url", url, "admin_token_in", source)
		warnOfAnchoredRules(serving, log)
		links.greet(!s.noLink)
		select {
		case <-ctx.Done():
		case err = <-failed:
		}
		log.Info("stopping", "grace", s.grace.String())
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.grace)
	defer cancel()
	return errors.Join(err, server.Close(ctx))
}

// adminToken says where it is kept too.
func adminToken(dir string, at net.Addr, fleet *Front) (token, source string, err error) {
	tcp, _ := at.(*net.TCPAddr)
	if token, err = tokenFromEnv(tcp != nil && !tcp.IP.IsLoopback()); token != "" || err != nil {
		return token, "$CORDON_TOKEN", err
	}
	if fleet != nil {
		return fleetToken(dir, fleet)
	}
	return keptToken(dir)
}
