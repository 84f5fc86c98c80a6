package fleetcmd

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/cordon-run/cordon/cmd/internal/fleet"
	"github.com/cordon-run/cordon/cmd/internal/servecmd"
)

const (
	embedded      = "embedded"
	defaultListen = servecmd.NATSAddress
)

// embed starts a NATS server that has one user, whose seed it keeps in a file.
func embed(dir string, f servecmd.FleetFlags, log *slog.Logger) (o fleet.Options, stop func(), err error) {
	if f.Credentials != "" || f.CA != "" {
		return o, nil, errors.New("with --nats embedded, --nats-creds and --nats-ca are for the other members")
	}
	options, err := listening(f)
	if err != nil {
		return o, nil, err
	}
	seedFile := filepath.Join(dir, "nats.nk")
	user, err := keptUser(seedFile)
	if err != nil {
		return o, nil, err
	}
	// Two servers must not share the files.
	lock, err := lockFile(filepath.Join(dir, "nats.lock"), "embedded NATS server")
	if err != nil {
		return o, nil, err
	}
	options.JetStream, options.StoreDir, options.NoSigs, options.Nkeys = true, filepath.Join(dir, "nats"), true, []*server.NkeyUser{{Nkey: user}}
	s, err := server.NewServer(options)
	if err != nil {
		return o, nil, errors.Join(fmt.Errorf("start NATS: %w", err), lock.Close())
	}
	said := &natsLog{log: log, fatal: make(chan error, 1)}
	s.SetLogger(said, false, false)
	stop = func() {
		s.Shutdown()
		s.WaitForShutdown()
		lock.Close()
	}
	for s.Start(); !s.ReadyForConnections(100 * time.Millisecond); {
		select {
		case err := <-said.fatal:
			stop()
			return o, nil, fmt.Errorf("start NATS on %s: %w", f.Listen, err)
		default:
		}
	}
	log.Info("NATS is listening", "url", s.ClientURL(), "credentials_in", seedFile)
	// Within the process there is nothing to encrypt.
	return fleet.Options{URL: "nats://" + s.Addr().String(), Name: f.Name, Credentials: seedFile, InProcess: s, Log: log}, stop, nil
}

func listening(f servecmd.FleetFlags) (*server.Options, error) {
	host, number, _ := net.SplitHostPort(f.Listen) // There is then no number.
	port, err := strconv.ParseUint(number, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("--nats-listen %q: write HOST:PORT", f.Listen)
	}
	options := &server.Options{Host: host, Port: int(port)}
	if port == 0 {
		options.Port = server.RANDOM_PORT
	}
	if f.Cert == "" && f.Key == "" {
		if !fleet.IsLoopback(host) {
			return nil, fmt.Errorf("--nats-listen %s: other machines reach that, so it needs --nats-cert and --nats-key", f.Listen)
		}
		return options, nil
	}
	certificate, err := tls.LoadX509KeyPair(f.Cert, f.Key)
	if err != nil {
		return nil, fmt.Errorf("--nats-cert and --nats-key: %w", err)
	}
	options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	return options, nil
}

// keptUser returns the public key of the seed in a file, which it makes the first time.
func keptUser(path string) (string, error) {
	pair, err := nkeys.CreateUser()
	if err != nil {
		return "", err
	}
	seed, err := pair.Seed()
	if err != nil {
		return "", err
	}
	kept, err := keptOnce(path, seed)
	if err == nil {
		pair, err = nkeys.FromSeed([]byte(kept))
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return pair.PublicKey()
}

// A natsLog passes on what a server has to complain of.
type natsLog struct {
	log   *slog.Logger
	fatal chan error
}

func (l *natsLog) Noticef(format string, v ...any) { l.log.Debug("NATS: " + fmt.Sprintf(format, v...)) }
func (l *natsLog) Warnf(format string, v ...any)   { l.log.Warn("NATS: " + fmt.Sprintf(format, v...)) }
func (l *natsLog) Errorf(format string, v ...any)  { l.log.Error("NATS: " + fmt.Sprintf(format, v...)) }
func (*natsLog) Debugf(string, ...any)             {}
func (*natsLog) Tracef(string, ...any)             {}

func (l *natsLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}
