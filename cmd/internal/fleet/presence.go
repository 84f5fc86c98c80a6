package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/cmd/internal/store"
)

// A Presence tells the others that this process lives, and what it offers.
type Presence struct {
	node     *Node
	describe func() service.Member
	// Lost ends before any other member can take a worker for dead. A front has no sandboxes to stop, and simply comes back.
	Lost  context.Context
	lose  context.CancelCauseFunc
	timer *time.Timer

	mu   sync.Mutex
	last uint64
	left bool
}

// Announce makes the process a member.
func (n *Node) Announce(describe func() service.Member) (*Presence, error) {
	p := &Presence{node: n, describe: describe}
	p.Lost, p.lose = context.WithCancelCause(context.Background())
	worker := describe().Worker
	p.timer = time.AfterFunc(giveUpTime, func() {
		if worker {
			p.lose(ErrCutOff)
		}
	})
	if err := p.Beat(); err != nil {
		return nil, err
	}
	n.every(beatInterval, func() { _ = p.Beat() }) // The timer tells when too many have failed.
	return p, nil
}

// Beat tells the others at once how things stand.
func (p *Presence) Beat() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.left || p.Lost.Err() != nil {
		return context.Cause(p.Lost)
	}
	n, member := p.node, p.describe()
	member.ID = n.id
	data, err := json.Marshal(member)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(n.ended, tryTime)
	defer cancel()
	subject, sent := n.memberSubject(n.id), time.Now()
	seq, err := n.roll.addAfter(ctx, message(subject, data), subject, p.last)
	if errors.Is(err, store.ErrOvertaken) {
		// An earlier beat has arrived after all, or else a verdict has.
		if last, err := n.roll.last(ctx, subject); last != nil && (len(last.Data) > 0 || !member.Worker) {
			p.last = last.Sequence
		} else if err == nil && !member.Worker {
			p.last = 0
		} else if err == nil {
			p.lose(ErrCutOff)
		}
	}
	if err == nil {
		p.last = seq
		p.timer.Reset(giveUpTime - time.Since(sent))
	}
	return err
}

// farewellHeader marks a member that did not die. It has, quoted, what went wrong as it stopped.
const farewellHeader = "Cordon-Farewell"

func farewell(failure error) nats.Header {
	var said string
	if failure != nil {
		said = failure.Error()
	}
	return nats.Header{farewellHeader: {fmt.Sprintf("%+.2000q", said)}}
}

// Leave tells the others that they need not wait for it, and what went wrong as it stopped, if anything.
func (p *Presence) Leave(failure error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer.Stop()
	p.left = true
	ctx, cancel := context.WithTimeout(p.node.ended, tryTime)
	defer cancel()
	return p.node.dismiss(ctx, p.node.id, farewell(failure))
}

// Farewell returns what went wrong as a member stopped. left is false for one that died.
func (n *Node) Farewell(ctx context.Context, id string) (failure string, left bool, err error) {
	last, err := n.roll.last(ctx, n.memberSubject(id))
	if last == nil || last.Header.Get(farewellHeader) == "" {
		return "", false, err
	}
	failure, err = strconv.Unquote(last.Header.Get(farewellHeader))
	return failure, true, err
}
