package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/cmd/internal/store"
)

const (
	// tryTime is how long one request waits, and patience how long they are repeated. That outlasts the election of a new leader.
	tryTime  = 2 * time.Second
	patience = 12 * time.Second
	// writerHeader tells a writer its own message, when the answer to it was lost.
	writerHeader = "Cordon-Write"
)

// patiently repeats a request while NATS does not answer it, or has no leader.
func patiently(ctx context.Context, request func(context.Context) error) error {
	for deadline := time.Now().Add(patience); ; {
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", store.ErrUnreachable, ctx.Err())
		}
		try, cancel := context.WithTimeout(ctx, tryTime)
		err := request(try)
		if cancel(); !passing(err) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w: %w", store.ErrUnreachable, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func passing(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		// The second is for a write whose subject has another on its way.
		const inFlight = 10164
		return refusal.Code == http.StatusServiceUnavailable && !errors.Is(err, jetstream.ErrJetStreamNotEnabled) &&
			!errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) || refusal.ErrorCode == inFlight
	}
	for _, kind := range []error{
		context.DeadlineExceeded, context.Canceled, nats.ErrNoResponders, nats.ErrTimeout, nats.ErrReconnectBufExceeded,
		nats.ErrConnectionReconnecting, nats.ErrDisconnected, nats.ErrConnectionClosed, jetstream.ErrNoStreamResponse,
	} {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

// A stream's methods are patient. Without AllowDirect it is the leader that answers, and so with all that was written.
type stream struct {
	jetstream.Stream
	node *Node
	// made says that this process found none, and asked for it.
	made bool
}

// last returns the newest message that a subject matches, or nil.
func (s stream) last(ctx context.Context, subject string) (m *jetstream.RawStreamMsg, err error) {
	err = patiently(ctx, func(ctx context.Context) (err error) {
		m, err = s.GetLastMsgForSubject(ctx, subject)
		return err
	})
	return m, unlessMissing(err)
}

// next returns the first one after a number, or nil.
func (s stream) next(ctx context.Context, subject string, after uint64) (m *jetstream.RawStreamMsg, err error) {
	err = patiently(ctx, func(ctx context.Context) (err error) {
		m, err = s.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject))
		return err
	})
	return m, unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	return err
}

func message(subject string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{}}
}

// add may store a message twice.
func (s stream) add(ctx context.Context, m *nats.Msg, options ...jetstream.PublishOpt) (seq uint64, err error) {
	err = patiently(ctx, func(ctx context.Context) error {
		ack, err := s.node.js.PublishMsg(ctx, m, append(options, jetstream.WithRetryAttempts(0))...)
		if err == nil {
			seq = ack.Sequence
		} else if isFull(err) {
			return errFull
		}
		return err
	})
	return seq, err
}

// addAfter stores a message, once, if after is still the newest that among matches. Otherwise the error is store.ErrOvertaken.
func (s stream) addAfter(ctx context.Context, m *nats.Msg, among string, after uint64) (uint64, error) {
	write := service.NewID()
	m.Header.Set(writerHeader, write)
	seq, err := s.add(ctx, m, jetstream.WithExpectLastSequenceForSubject(after, among))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); !ok || refusal.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequence {
		return seq, err
	}
	first, err := s.next(ctx, among, after)
	if err != nil {
		return 0, err
	} else if first == nil || first.Header.Get(writerHeader) != write {
		return 0, store.ErrOvertaken
	}
	return first.Sequence, nil
}

// each visits the messages that a subject matches, oldest first.
func (s stream) each(ctx context.Context, subject string, visit func(*jetstream.RawStreamMsg) error) error {
	for after := uint64(0); ; {
		m, err := s.next(ctx, subject, after)
		if m == nil {
			return err
		}
		if err := visit(m); err != nil {
			return err
		}
		after = m.Sequence
	}
}
