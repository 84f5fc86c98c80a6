package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/cmd/internal/service"
)

// A follower reads a stream in order, through one consumer after another.
//
// The library's ordered consumer would do, but it asks again under the same name. NATS may give
// that name to a server which has just died, and then never answers while that stays down.
type follower struct {
	stream
	subjects []string
	take     func(seq uint64, m jetstream.Msg)
	after    uint64
}

// follow gives take each message that the subjects match, in order, until the Node closes.
func (s stream) follow(ctx context.Context, take func(seq uint64, m jetstream.Msg), subjects ...string) error {
	f := &follower{stream: s, subjects: subjects, take: take}
	messages, err := f.open(ctx)
	if err != nil {
		return err
	}
	s.node.work.Go(func() {
		for wait := time.Second; s.node.ended.Err() == nil; messages, err = f.open(s.node.ended) {
			was := f.after
			if err == nil {
				err = f.read(messages, wait)
			} else {
				time.Sleep(100 * time.Millisecond)
			}
			// A busy server gets longer for its first message.
			if wait = min(wait+time.Second/4, patience); f.after != was {
				wait = time.Second
			}
			s.node.log.Debug("follow a stream anew", "subjects", subjects, "error", err)
		}
		if err == nil {
			messages.Stop()
		}
	})
	return nil
}

func (f *follower) open(ctx context.Context) (messages jetstream.MessagesContext, err error) {
	err = patiently(ctx, func(ctx context.Context) error {
		consumer, err := f.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Name: service.NewID(), FilterSubjects: f.subjects, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: f.after + 1,
			AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: time.Minute,
		})
		if err == nil {
			messages, err = consumer.Messages()
		}
		return err
	})
	return messages, err
}

var errMissed = errors.New("a message did not come")

// read ends at a gap, or when a message that the stream has is overdue.
func (f *follower) read(messages jetstream.MessagesContext, wait time.Duration) error {
	defer messages.Stop()
	defer context.AfterFunc(f.node.ended, messages.Stop)()
	for count, overdue := uint64(0), false; f.node.ended.Err() == nil; {
		m, err := messages.Next(jetstream.NextMaxWait(wait))
		if errors.Is(err, nats.ErrTimeout) {
			if overdue {
				return errMissed
			}
			overdue = f.isBehind()
			continue
		} else if err != nil {
			return err
		}
		about, err := m.Metadata()
		if count++; err != nil || about.Sequence.Consumer != count {
			return errMissed
		}
		if overdue = false; about.Sequence.Stream > f.after {
			f.after = about.Sequence.Stream
			f.take(f.after, m)
		}
	}
	return nil
}

func (f *follower) isBehind() bool {
	return slices.ContainsFunc(f.subjects, func(subject string) bool {
		m, _ := f.next(f.node.ended, subject, f.after) // It is asked again in a moment.
		return m != nil
	})
}
