package gateway

import (
	"testing"

	"github.com/cordon-run/cordon/netpolicy"
)

// fill opens connections until one is refused, and counts those that work.
func (r *rig) fill() (open int) {
	for open < 1000 && echoes(r.connect("a.test", 7)) {
		open++
	}
	return open
}

func TestASessionAtItsConnectionLimitLeavesOthersTheirs(t *testing.T) {
	for range 2 {
		r := newRig(t, netpolicy.Policy{Limits: netpolicy.Limits{Connections: 3}})
		if open := r.fill(); open != 3 {
			t.Errorf("%d connections work", open)
		}
		r.wantSaid("egress.limits.connections")
	}
}

func TestOneSessionCannotTakeAllOfCordonsConnections(t *testing.T) {
	defer func(own func() int64) { maxLinks = own }(maxLinks)
	maxLinks = func() int64 { return 320 }
	for i, want := range []int{280, fewLinks, fewLinks, 8, 0} {
		r := newRig(t, netpolicy.Policy{})
		if open := r.fill(); open != want {
			t.Errorf("session %d has %d connections, want %d", i, open, want)
		}
		r.wantSaid("ulimit -Hn")
	}
}
