package wasi

import (
	"math"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

// started is where the monotonic clock is 0, which Go's runtime must never read.
var started = time.Now().Add(-time.Second)

// CPU returns the processor time that this process has used.
func CPU() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t) // Linux has that clock.
	return time.Duration(t.Nano())
}

func (s *System) now(clock uint32) (int64, syscall.Errno) {
	switch clock {
	case 0:
		return time.Now().UnixNano(), 0
	case 1:
		return int64(time.Since(started)), 0
	case 2, 3:
		return int64(CPU() - s.cpuBefore), 0
	}
	return 0, unix.EINVAL
}

func (s *System) clockResGet(a args) syscall.Errno {
	_, errno := s.now(a.u32(0))
	s.Memory.put64(a.u32(1), 1)
	return errno
}

func (s *System) clockTimeGet(a args) syscall.Errno {
	now, errno := s.now(a.u32(0))
	s.Memory.put64(a.u32(2), uint64(now))
	return errno
}

const (
	subscriptionSize = 48
	eventSize        = 32
	maxSubscriptions = 4096

	onClock = 0
	onRead  = 1
)

// A subscription is met once after has passed or, with input, when there is some.
type subscription struct {
	userData uint64
	kind     byte
	errno    syscall.Errno
	after    time.Duration
	input    bool
}

func (s *System) subscribe(raw []byte) subscription {
	sub := subscription{userData: le.Uint64(raw), kind: raw[8]}
	id := le.Uint32(raw[16:])
	switch f := s.file(id); {
	case sub.kind == onClock:
		var now int64
		now, sub.errno = s.now(id)
		if sub.after = time.Duration(min(le.Uint64(raw[24:]), math.MaxInt64)); raw[40]&1 != 0 {
			sub.after = max(sub.after-time.Duration(now), 0)
		}
	case f == nil:
		sub.errno = unix.EBADF
	case sub.kind == onRead && f.kind == stdin:
		sub.input, sub.after = true, math.MaxInt64
	}
	if sub.errno != 0 {
		sub.after = 0
	}
	return sub
}

func (s *System) pollOneoff(a args) syscall.Errno {
	count := uint64(a.u32(2))
	if count == 0 || count > maxSubscriptions {
		return unix.EINVAL
	}
	var subs []subscription
	wait, input := time.Duration(math.MaxInt64), false
	for raw := range slices.Chunk(s.Memory.at(a.u32(0), count*subscriptionSize), subscriptionSize) {
		sub := s.subscribe(raw)
		subs, wait, input = append(subs, sub), min(wait, sub.after), input || sub.input
	}
	if !input {
		for left := unix.NsecToTimespec(int64(wait)); wait > 0 && unix.Nanosleep(&left, &left) == unix.EINTR; { //nolint:revive // The condition does the work.
		}
	} else if input = s.ask(&link.Input{Wait: wait}).Errno == 0; input {
		wait = 0
	}
	events, met := s.Memory.at(a.u32(1), count*eventSize), 0
	for _, sub := range subs {
		if sub.after <= wait || sub.input && input {
			event := events[met*eventSize:][:eventSize]
			clear(event)
			le.PutUint64(event, sub.userData)
			le.PutUint16(event[8:], uint16(number(sub.errno)))
			event[10] = sub.kind
			met++
		}
	}
	s.Memory.put32(a.u32(3), uint32(met))
	return 0
}
