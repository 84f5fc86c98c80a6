package servecmd

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api/spec"
)

// WorkerSummary describes "cordon worker", which is in another program.
const WorkerSummary = "Run the sessions of a fleet, or list or drain its workers"

// NATSAddress is where an embedded server listens unless it is told otherwise.
const NATSAddress = "127.0.0.1:4222"

// FleetFlags say which fleet to join.
type FleetFlags struct {
	URL, Name, Credentials, CA, Cert, Key string
	// Listen is where an embedded server does.
	Listen string
	// Storage is 0 unless the limit of the fleet's contents is to be set.
	Storage int64
}

// Add adds all that a worker has too, but --nats.
func (o *FleetFlags) Add(f *pflag.FlagSet) {
	f.StringVar(&o.Name, "fleet", "main", "join the fleet `NAME`, where several share a NATS account")
	f.StringVar(&o.Credentials, "nats-creds", "", "sign in to NATS with the credentials or the NKey seed in `FILE`")
	f.StringVar(&o.CA, "nats-ca", "", "trust NATS by the authority's certificate in `FILE`")
	f.StringVar(&o.Cert, "nats-cert", "", "show NATS the certificate in `FILE`; an embedded server shows it to others")
	f.StringVar(&o.Key, "nats-key", "", "that certificate's key, in `FILE`")
}

// A Front is a server's place in a fleet.
type Front struct {
	service.Membership
	// Enter makes it known to the others, and returns where their requests come.
	Enter func(*service.Service) (net.Listener, error)
	Leave func()
}

// A Joiner connects a server to its fleet.
type Joiner func(context.Context, FleetFlags, *slog.Logger) (*Front, error)

// checkFleet refuses the flags that have no meaning with, or without, --nats.
func (s *flags) checkFleet(base spec.Session) error {
	f := s.cmd.Flags()
	if s.fleet.URL == "" {
		for _, name := range []string{"nats", "fleet", "nats-creds", "nats-ca", "nats-cert", "nats-key", "nats-listen", "nats-storage"} {
			if f.Changed(name) {
				return fmt.Errorf("--%s needs a URL in --nats, or the word embedded", name)
			}
		}
		return nil
	}
	for _, name := range []string{"max-calls", "max-sessions", "pool-memory", "runtime", "vmm", "emulate", "cold-boot"} {
		if f.Changed(name) {
			return fmt.Errorf("with --nats, --%s is a flag of cordon worker", name)
		}
	}
	switch {
	case base.Mode == spec.WriteThrough:
		return errors.New("with --nats there is no --write-through, since workers have not got the folder; use --share-writable, and apply")
	case len(base.ScopeFiles) > 0:
		return errors.New("with --nats there is no --scope, since workers have not got the file; put its rules in the policy")
	}
	return nil
}

// fleetToken is the admin's on each front that has none in its environment.
func fleetToken(dir string, fleet service.Fleet) (token, path string, err error) {
	token, path = fmt.Sprintf("cordon_server_%.16x", sha256.Sum256([]byte("admin "+fleet.Secret()))), filepath.Join(dir, "fleet-admin-token")
	return token, path, os.WriteFile(path, []byte(token+"\n"), 0o600)
}
