package service

import (
	"context"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	// eventBatch lets a burst of events go as one query.
	eventBatch = 20 * time.Millisecond
	// eventInterval is how late another process's event may come.
	eventInterval = 250 * time.Millisecond
)

// Follow gives deliver the events that c sees, or those of one published artifact, from after a Seq or, if that is
// negative, from now, until ctx ends or the Service stops. Its first batch comes
// at once, and any may be empty.
func (s *Service) Follow(ctx context.Context, c Caller, artifact string, after int64, deliver func([]api.Event) error) error {
	sight, err := store.Sight{Owner: c.sight(), OnlyPublished: c.may(read) != nil}, c.may(browse)
	if artifact != "" {
		_, err = s.artifact(c, artifact, browse)
		sight = store.Sight{Artifact: artifact}
	}
	if err != nil {
		return err
	}
	for {
		changed := s.store.Changed()
		last, err := s.store.LastEvent()
		if err != nil {
			return err
		}
		var events []api.Event
		if after >= 0 && after < last {
			if events, err = s.store.Events(sight, after, last); err != nil {
				return err
			}
		}
		if err := deliver(events); err != nil {
			return err
		}
		after = last
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.stopping.Done():
			return nil
		case <-changed:
			time.Sleep(eventBatch)
		case <-time.After(eventInterval):
		}
	}
}
