package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// format is the version of all that members store in NATS and say to each other.
	format    = "1"
	formatKey = "cordon.format"
	secretKey = "cordon.secret"

	// copies of each stream are kept in a cluster.
	copies = 3
	// leastPayload has room for a chunk and its headers.
	leastPayload = chunkSize + 64<<10
)

// openStreams leaves those that are there as they are, so that an operator can tune them.
func (n *Node) openStreams(ctx context.Context, o Options) error {
	var major, minor int
	if _, err := fmt.Sscanf(n.nats.ConnectedServerVersion(), "%d.%d", &major, &minor); err != nil || major == 2 && minor < 11 {
		return fmt.Errorf("the server has version %s, and a fleet needs 2.11 or later", n.nats.ConnectedServerVersion())
	}
	if n.nats.MaxPayload() < leastPayload {
		return fmt.Errorf("the server's max_payload is %d, and a fleet needs the default of 1MB", n.nats.MaxPayload())
	}
	var opening errgroup.Group
	opening.Go(func() (err error) {
		n.ledger, err = n.openStream(ctx, "ledger", jetstream.StreamConfig{Metadata: map[string]string{secretKey: rand.Text()}}, o.Creates)
		return err
	})
	opening.Go(func() (err error) {
		n.roll, err = n.openStream(ctx, "roll", jetstream.StreamConfig{MaxMsgsPerSubject: 1, MaxAge: time.Hour}, o.Creates)
		return err
	})
	opening.Go(func() error { return n.openBounded(ctx, o) })
	if err := opening.Wait(); err != nil {
		return err
	}
	n.secret = n.ledger.CachedInfo().Config.Metadata[secretKey]
	return nil
}

func (n *Node) openStream(ctx context.Context, part string, c jetstream.StreamConfig, create bool) (s stream, err error) {
	if c.Name, c.Subjects = "cordon-"+n.name+"-"+part, []string{n.subject(part, ">")}; c.Metadata == nil {
		c.Metadata = map[string]string{}
	}
	c.Metadata[formatKey] = format
	if s.node = n; n.nats.ConnectedClusterName() != "" {
		c.Replicas = copies
	}
	err = patiently(ctx, func(ctx context.Context) (err error) {
		s.Stream, err = n.js.Stream(ctx, c.Name)
		if errors.Is(err, nats.ErrNoResponders) && c.Replicas == 0 {
			return jetstream.ErrJetStreamNotEnabled
		}
		if errors.Is(err, jetstream.ErrStreamNotFound) && create {
			// Another front may be at it too.
			if s.Stream, err = n.js.CreateStream(ctx, c); errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
				s.Stream, err = n.js.Stream(ctx, c.Name)
			} else if err == nil {
				s.made = true
			}
			if errors.Is(err, jetstream.ErrStreamNotFound) {
				return fmt.Errorf("%w: the stream is still being made", nats.ErrTimeout)
			}
		}
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return s, fmt.Errorf("%w named %s; cordon serve --nats makes it", ErrNoFleet, n.name)
	} else if err != nil {
		return s, fmt.Errorf("open the stream %s: %w", c.Name, err)
	}
	if found := s.CachedInfo().Config.Metadata[formatKey]; found != format {
		return s, fmt.Errorf("the fleet %s has the format %.20q, and this Cordon has %q; run the same version on every machine, or choose another --fleet",
			n.name, strings.TrimSpace(found), format)
	}
	return s, nil
}

// ErrNoFleet is for a fleet that no front has made yet.
var ErrNoFleet = errors.New("there is no fleet")
