package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/cmd/internal/store"
)

// A member's newest beat is at roll.member.ID. An empty message there says that it is gone: a worker for good.
// Each is written only over the one that its writer knows, so no beat follows that. No clocks need agree.

const (
	beatInterval = time.Second
	// A member gives its sessions up after giveUpTime without a beat that was heard.
	// The others take it for dead after deadTime, and so only once it has.
	giveUpTime = 16 * time.Second
	deadTime   = 20 * time.Second
	// After silentTime it gets no more work.
	silentTime = 3 * beatInterval
)

// ErrCutOff is for a member that the others may have taken for dead.
var ErrCutOff = errors.New("this process was cut off from the fleet, and has given up its sessions")

// members is what a process knows of the others.
type members struct {
	progress
	mu    sync.Mutex
	beats map[string]beat
	// Beats, its own among them, have come without a break from steady until latest.
	steady, latest time.Time
}

type beat struct {
	service.Member
	seq   uint64
	heard time.Time
}

func (n *Node) memberSubject(id string) string { return n.subject("roll", "member", id) }

// Watch keeps Members up to date from now on. With judge, it also declares those dead that have fallen silent.
func (n *Node) Watch(ctx context.Context, judge bool) error {
	m := &n.members
	m.beats = map[string]beat{}
	err := n.roll.follow(ctx, func(seq uint64, msg jetstream.Msg) {
		defer m.reach(seq)
		b := beat{seq: seq, heard: time.Now()}
		if about, err := msg.Metadata(); err == nil { // One from before this process joined may be old.
			b.heard = b.heard.Add(-max(n.roll.CachedInfo().State.LastTime.Sub(about.Timestamp), 0))
		}
		id := msg.Subject()[strings.LastIndex(msg.Subject(), ".")+1:]
		m.mu.Lock()
		defer m.mu.Unlock()
		if time.Since(m.latest) > silentTime {
			m.steady = time.Now()
		}
		if m.latest = time.Now(); json.Unmarshal(msg.Data(), &b.Member) == nil {
			m.beats[id] = b
		} else {
			delete(m.beats, id)
		}
	}, n.memberSubject("*"))
	if err == nil && judge {
		n.every(beatInterval, n.judge)
	}
	if err != nil {
		return err
	}
	return n.SyncMembers(ctx)
}

// SyncMembers returns once Members knows of every beat so far.
func (n *Node) SyncMembers(ctx context.Context) error {
	return n.members.catchUp(ctx, n.roll, n.memberSubject("*"))
}

func (m *members) all() (all []beat) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, b := range m.beats {
		all = append(all, b)
	}
	slices.SortFunc(all, func(a, b beat) int { return strings.Compare(a.ID, b.ID) })
	return all
}

// judge counts only the time in which a beat could have been heard. After an outage
// of NATS, each worker so has time to come back for the sessions whose files it has.
func (n *Node) judge() {
	m := &n.members
	m.mu.Lock()
	steady, latest := m.steady, m.latest
	if m.mu.Unlock(); latest.Sub(steady) <= deadTime {
		return
	}
	for _, b := range m.all() {
		if latest.Sub(b.heard) <= deadTime {
			continue
		}
		if n.bury(n.ended, b.ID, b.seq, nats.Header{}) == nil {
			n.log.Warn("a member has fallen silent, and is taken for dead", "name", b.Name, "id", b.ID)
		} else if last, err := n.roll.last(n.ended, n.memberSubject(b.ID)); last == nil && err == nil { // Its last beat has expired.
			m.mu.Lock()
			delete(m.beats, b.ID)
			m.mu.Unlock()
		}
	}
}

func (n *Node) bury(ctx context.Context, id string, lastBeat uint64, said nats.Header) error {
	subject := n.memberSubject(id)
	_, err := n.roll.addAfter(ctx, &nats.Msg{Subject: subject, Header: said}, subject, lastBeat)
	return err
}

// Members lists those that are not known to be gone, by their ids.
func (n *Node) Members() (list []service.Member) {
	for _, b := range n.members.all() {
		b.Silent = time.Since(b.heard) > silentTime
		list = append(list, b.Member)
	}
	return list
}

// Alive is false only for a member that is gone for good.
func (n *Node) Alive(id string) bool {
	n.members.mu.Lock()
	_, known := n.members.beats[id]
	if n.members.mu.Unlock(); known {
		return true
	}
	last, err := n.roll.last(n.ended, n.memberSubject(id))
	return err != nil || last != nil && len(last.Data) > 0
}

// Dismiss declares a member dead that is known to be, as by its successor on the same machine.
// A failure says that it stopped with that, and did not die.
func (n *Node) Dismiss(ctx context.Context, id string, failure error) error {
	if failure != nil {
		return n.dismiss(ctx, id, farewell(failure))
	}
	return n.dismiss(ctx, id, nats.Header{})
}

func (n *Node) dismiss(ctx context.Context, id string, said nats.Header) error {
	for {
		last, err := n.roll.last(ctx, n.memberSubject(id))
		if last == nil || len(last.Data) == 0 {
			return err
		}
		if err := n.bury(ctx, id, last.Sequence, said); !errors.Is(err, store.ErrOvertaken) {
			return err
		}
	}
}
