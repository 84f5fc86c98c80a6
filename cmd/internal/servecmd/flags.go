package servecmd

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

type flags struct {
	cmd               *cobra.Command
	listen, cert, key string
	hosts, origins    []string
	shared, writable  []string
	limits            service.Limits
	poolMemory        int64
	grace             time.Duration
	log               LogFlags
	fleet             FleetFlags
	noLink            bool
	session           *cli.SessionFlags
}

func addFlags(cmd *cobra.Command) *flags {
	s := &flags{cmd: cmd, limits: service.DefaultLimits(), poolMemory: 256 << 20, grace: 10 * time.Second}
	f, limits := cmd.Flags(), &s.limits
	f.SortFlags = false
	f.StringVar(&s.listen, "listen", api.DefaultAddress, "listen on `HOST:PORT` or unix:PATH; anything but loopback needs TLS")
	f.StringVar(&s.cert, "tls-cert", "", "serve TLS with the certificate chain in `FILE`, which is read again when it changes")
	f.StringVar(&s.key, "tls-key", "", "the certificate's key, in `FILE`")
	f.StringArrayVar(&s.hosts, "host", nil, "also answer to the host name `NAME`, as behind a proxy")
	f.StringArrayVar(&s.origins, "origin", nil, "let web pages from `ORIGIN` use the API")
	f.StringArrayVar(&s.shared, "share", nil, "let agents work on `DIR` and the folders in it, copy-on-write")
	f.StringArrayVar(&s.writable, "share-writable", nil, "like --share, and let agents apply their changes to `DIR`")
	f.Var(cli.Duration(&limits.IdleTimeout), "idle-timeout", "suspend a session that has had no work for this long")
	f.Var(cli.Duration(&limits.Lifetime), "lifetime", "let a session take calls for this long")
	f.Var(cli.Duration(&limits.KeepExpired), "keep-expired", "then keep its changes for this long")
	f.Var(cli.Duration(&limits.ApprovalTimeout), "approval-timeout", "let an approval expire after this long")
	f.Var(cli.Duration(&limits.SDKApprovalWait), "e2b-approval-wait", "let a call from E2B's SDKs wait this long for its approval")
	f.IntVar(&limits.OpenSessions, "max-sessions", limits.OpenSessions, "have at most `N` sessions open")
	f.IntVar(&limits.OwnSessions, "max-sessions-per-token", limits.OwnSessions, "let an agent own at most `N` sessions, open or not")
	f.IntVar(&limits.Calls, "max-calls", limits.Calls, "run at most `N` calls at once")
	f.Var(cli.Size(&s.poolMemory), "pool-memory", "let sandboxes that are started ahead of need take this much; 0 starts none")
	f.Var(cli.Duration(&s.grace), "shutdown-grace", "when stopped, let running calls finish for this long")
	f.BoolVar(&s.noLink, "no-sign-in-link", false, "print no link that signs in to the console, as where standard output is kept")
	s.log.Add(f)
	f.StringVar(&s.fleet.URL, "nats", "", "be a front of the fleet at the NATS servers `URL`, with commas between; embedded starts one")
	s.fleet.Add(f)
	f.StringVar(&s.fleet.Listen, "nats-listen", NATSAddress, "have an embedded NATS server listen on `HOST:PORT`; anything but loopback needs TLS")
	f.Var(cli.Size(&s.fleet.Storage), "nats-storage", "let the fleet's files and artifacts take this much of each NATS server (default as it is; at first, up to half of the room)")
	s.session = cli.AddSessionFlags(cmd)
	f.Lookup("workspace").Usage = "share `DIR`, and show it to the sessions that name no folder (default none)"
	// These fail only for a flag that does not exist.
	_ = errors.Join(cmd.MarkFlagDirname("share"), cmd.MarkFlagDirname("share-writable"), f.MarkHidden("empty"))
	return s
}

func (s *flags) checkLimits() error {
	l := s.limits
	if min(l.IdleTimeout, l.Lifetime, l.KeepExpired, l.ApprovalTimeout) <= 0 {
		return errors.New("--idle-timeout, --lifetime, --keep-expired and --approval-timeout must be more than 0")
	}
	if min(l.OpenSessions, l.OwnSessions, l.Calls) < 1 {
		return errors.New("--max-sessions, --max-sessions-per-token and --max-calls must be at least 1")
	}
	return nil
}

// serving is without its token. A policy that does not load is found here, and not by the first client.
func (s *flags) serving() (_ *service.Serving, err error) {
	if f := s.cmd.Flags(); !f.Changed("workspace") {
		if f.Changed("write-through") || f.Changed("snapshot") {
			return nil, errors.New("--write-through and --snapshot are for the folder of --workspace; a client chooses for a folder that it names")
		}
		_ = f.Set("empty", "true") // The flag is a Boolean.
	}
	serving := new(service.Serving)
	if serving.Base, err = s.session.Spec(); err != nil {
		return nil, err
	}
	if err := errors.Join(checkBase(serving.Base), s.checkFleet(serving.Base)); err != nil {
		return nil, err
	}
	share := func(flag string, writable bool, dirs ...string) {
		for _, dir := range dirs {
			path, failure := sharedFolder(dir)
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("--%s %s: %w", flag, dir, failure))
			}
			serving.Shares = append(serving.Shares, api.Share{Path: path, Writable: writable})
		}
	}
	share("share", false, s.shared...)
	share("share-writable", true, s.writable...)
	if base := serving.Base; base.Workspace != "" {
		share("workspace", base.Mode == spec.WriteThrough, base.Workspace)
	}
	return serving, err
}

func checkBase(base spec.Session) error {
	for _, choice := range []struct{ flag, given, known string }{
		{"tier", base.Tier, "namespace container microvm wasm"},
		{"vmm", base.Machine.VMM, "firecracker qemu"},
	} {
		if known := strings.Fields(choice.known); choice.given != "" && !slices.Contains(known, choice.given) {
			return fmt.Errorf("--%s %q: choose one of %s", choice.flag, choice.given, strings.Join(known, ", "))
		}
	}
	_, err := service.Governing(base)
	return err
}

func sharedFolder(dir string) (string, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	if !info.IsDir() {
		return "", errors.New("not a folder")
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// names returns the hosts and origins as a browser sends them.
func (s *flags) names() (hosts, origins []string, err error) {
	for _, host := range s.hosts {
		if host == "" || strings.ContainsAny(host, ":/* ") {
			return nil, nil, fmt.Errorf("--host %q: write one name, with no port, as in cordon.example.com", host)
		}
		hosts = append(hosts, strings.ToLower(strings.TrimSuffix(host, ".")))
	}
	for _, origin := range s.origins {
		u, err := url.Parse(strings.ToLower(strings.TrimSuffix(origin, "/")))
		if err != nil || u.Scheme == "" || u.Host == "" || u.Path != "" || strings.Contains(origin, "*") {
			return nil, nil, fmt.Errorf("--origin %q: write one scheme and host, as in https://app.example.com", origin)
		}
		origins = append(origins, u.Scheme+"://"+strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]))
	}
	return hosts, origins, nil
}
