package fleet

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/vfs"
)

// Sweep removes the scopes that have ended, and the contents that nothing uses. packs lists the names of the sessions'.
func (n *Node) Sweep(ctx context.Context, packs func() ([][]byte, error)) error {
	return n.sweep(ctx, time.Now().Add(-sweepAge), packs)
}

// sweep spares what was written after a time.
func (n *Node) sweep(ctx context.Context, before time.Time, packs func() ([][]byte, error)) error {
	err := n.ledger.each(ctx, n.entries("*", string(store.Last)), func(m *jetstream.RawStreamMsg) error {
		if m.Time.After(before) {
			return nil
		}
		return n.ledger.Purge(ctx, jetstream.WithPurgeSubject(strings.TrimSuffix(m.Subject, string(store.Last))+">"))
	})
	if err != nil {
		return err
	}
	used, err := n.usedChunks(ctx, before, packs)
	if err != nil {
		return err
	}
	return n.contents.each(ctx, n.subject("contents", "used", "*"), func(m *jetstream.RawStreamMsg) error {
		sum, _ := hex.DecodeString(m.Subject[strings.LastIndex(m.Subject, ".")+1:]) // Any other is not in use.
		if m.Time.After(before) || used[string(sum)] {
			return nil
		}
		return n.dropChunk(ctx, m)
	})
}

func (n *Node) usedChunks(ctx context.Context, before time.Time, packs func() ([][]byte, error)) (map[string]bool, error) {
	used := map[string]bool{}
	use := func(names ...string) {
		for _, name := range names {
			for _, sum := range chunksOf(name) {
				used[string(sum[:])] = true
			}
		}
	}
	if err := n.Sync(ctx); err != nil {
		return nil, err
	}
	names, err := packs()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		inside, err := vfs.Packed(ctx, string(name), n.Depot())
		if err != nil {
			return nil, fmt.Errorf("nothing was swept, as a session's files cannot be listed: %w", err)
		}
		use(append(inside, string(name))...)
	}
	return used, n.contents.each(ctx, n.subject("contents", "artifact", "*"), func(m *jetstream.RawStreamMsg) error {
		if m.Time.Add(artifactAge).Before(before) {
			return n.contents.DeleteMsg(ctx, m.Sequence)
		}
		use(string(m.Data))
		return nil
	})
}

// dropChunk first empties the marker, unless that has been renewed. A chunk that is sent again has another number.
func (n *Node) dropChunk(ctx context.Context, marker *jetstream.RawStreamMsg) error {
	emptied, err := n.contents.addAfter(ctx, message(marker.Subject, nil), marker.Subject, marker.Sequence)
	switch {
	case errors.Is(err, store.ErrOvertaken):
		return nil
	case errors.Is(err, errFull): // No one can renew it now either. If one has, this fails.
		if emptied = 0; n.contents.DeleteMsg(ctx, marker.Sequence) != nil {
			return nil //nolint:nilerr // The next sweep looks again.
		}
	case err != nil:
		return err
	}
	// Either may have been replaced since.
	if chunk, err := strconv.ParseUint(string(marker.Data), 10, 64); err == nil {
		_ = n.contents.DeleteMsg(ctx, chunk)
	}
	if emptied != 0 {
		_ = n.contents.DeleteMsg(ctx, emptied)
	}
	return nil
}
