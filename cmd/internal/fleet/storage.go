package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

// A NATS server that is full takes no beat and no removal either. So the two streams that sandboxes can fill have limits.

const (
	leastStorage, mostStorage = 4 << 20, 1 << 40
	// The audit log may take a quarter as much as the contents.
	auditShare = 4
)

var errFull = service.Refuse(api.Conflict,
	"the fleet's storage for files is full; raise cordon serve --nats-storage, or remove sessions, whose room is free within two hours")

// openBounded opens the contents and the audit log.
func (n *Node) openBounded(ctx context.Context, o Options) (err error) {
	if o.Storage != 0 && o.Storage < leastStorage {
		return errors.New("--nats-storage must be at least 4MiB")
	}
	c := jetstream.StreamConfig{MaxMsgsPerSubject: 1, AllowDirect: true, Discard: jetstream.DiscardNew, MaxBytes: o.Storage}
	if o.Storage == 0 {
		c.MaxBytes = 2 * mostStorage
	}
	// A server tells how much room it has only by refusing.
	for ; ; c.MaxBytes /= 2 {
		if n.contents, err = n.openStream(ctx, "contents", c, o.Creates); !noRoom(err) || o.Storage != 0 || c.MaxBytes <= 2*leastStorage {
			break
		}
	}
	size := o.Storage
	if size == 0 && n.contents.made {
		size = c.MaxBytes / 2
	}
	if err == nil {
		err = n.contents.bound(ctx, size)
	}
	if err == nil {
		c = jetstream.StreamConfig{MaxAge: auditAge, MaxBytes: n.contents.CachedInfo().Config.MaxBytes / auditShare}
		n.records, err = n.openStream(ctx, "audit", c, o.Creates)
	}
	if err == nil {
		err = n.records.bound(ctx, size/auditShare)
	}
	if noRoom(err) {
		return fmt.Errorf("%w; lower --nats-storage, or raise the servers' max_file_store", err)
	}
	return err
}

// bound leaves the limit as it is for a size of 0.
func (s *stream) bound(ctx context.Context, size int64) error {
	c := s.CachedInfo().Config
	if size == 0 || size == c.MaxBytes {
		return nil
	} else if held := s.CachedInfo().State.Bytes; c.Discard == jetstream.DiscardNew && uint64(size) < held {
		return fmt.Errorf("--nats-storage is less than the %d bytes that the fleet holds", held) // NATS would drop the oldest.
	}
	c.MaxBytes = size
	return patiently(ctx, func(ctx context.Context) (err error) {
		s.Stream, err = s.node.js.UpdateStream(ctx, c)
		return err
	})
}

// noRoom is a server's answer to a stream's limit, and isFull a stream's to a message.
func noRoom(err error) bool { return refusalSays(err, "insufficient storage") }
func isFull(err error) bool { return refusalSays(err, "maximum bytes exceeded") }

// refusalSays is for the causes that share a code with others.
func refusalSays(err error, words string) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && strings.Contains(refusal.Description, words)
}
