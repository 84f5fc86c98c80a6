package agent

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// A reporter tells the host what it cannot read from another kernel's cgroup.
type reporter struct {
	conn         *wire.Conn
	memory, pids int // the events files

	mu   sync.Mutex
	sent wire.Breaches
}

func newReporter(conn *wire.Conn, cgroup int) (*reporter, error) {
	r := &reporter{conn: conn}
	for name, fd := range map[string]*int{"memory.events": &r.memory, "pids.events": &r.pids} {
		var err error
		if *fd, err = unix.Openat(cgroup, name, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return nil, fmt.Errorf("open %s: %w", name, err)
		}
	}
	go func() {
		for {
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(r.memory), Events: unix.POLLPRI}, {Fd: int32(r.pids), Events: unix.POLLPRI}}, -1)
			r.report() // Harmless if the wait was only interrupted.
		}
	}()
	return r, nil
}

// report sends the counts if they have changed. A nil reporter sends none.
func (r *reporter) report() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := (wire.Breaches{Memory: count(r.memory, "oom_kill "), Pids: count(r.pids, "max ")}); now != r.sent {
		r.sent = now
		_ = r.conn.Send(0, &now) // As in Serve.
	}
}

func count(events int, key string) int {
	var buf [256]byte
	n, _ := unix.Pread(events, buf[:], 0) // On failure nothing is found.
	for line := range bytes.Lines(buf[:max(n, 0)]) {
		if value, ok := bytes.CutPrefix(line, []byte(key)); ok {
			number, _ := strconv.Atoi(string(bytes.TrimSpace(value)))
			return number
		}
	}
	return 0
}
