package agent

import (
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/capture"
	"github.com/cordon-run/cordon/guest/wire"
)

// A network hands connections to the host, and says which call made each.
type network struct {
	conn     *wire.Conn
	rights   int
	captured *capture.Capture // nil if nothing is
	relay    bool
	relays   *wire.Relays
	relayed  atomic.Uint32

	// handing keeps descriptors in the order of their messages.
	handing sync.Mutex

	mu sync.Mutex
	// owners has the streams that may have processes.
	owners map[uint32]uint64
	// sole is the stream that began in an empty sandbox, until another begins.
	sole uint32
	// holder is the process that last had one.
	holder int
}

func newNetwork(conn *wire.Conn, rights int, captured *capture.Capture, relay bool) *network {
	n := &network{conn: conn, rights: rights, captured: captured, relay: relay, relays: wire.NewRelays(conn), owners: map[uint32]uint64{}}
	if captured != nil {
		captured.Serve(func(c capture.Connection) {
			_ = n.hand(c.FD, &wire.Connected{Host: c.Host, Port: c.To.Port(), Owner: n.owner(c)}) // Its process finds it closed.
		})
	}
	return n
}

// begin comes before a stream's first process.
func (n *network) begin(stream uint32, owner uint64, alone bool) {
	if n.captured == nil {
		return
	}
	n.captured.Drain()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.sole = 0; alone {
		n.sole = stream
		clear(n.owners)
	}
	n.owners[stream] = owner
}

// end comes before a stream's Exit, and so do its connections.
func (n *network) end(stream uint32, left bool) {
	if n.captured == nil {
		return
	}
	n.captured.Drain()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !left {
		delete(n.owners, stream)
	}
}

// owner looks for the process that has the socket, unless only one call can have made it.
func (n *network) owner(c capture.Connection) uint64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.sole != 0 {
		return n.owners[n.sole]
	}
	inode := c.Inode()
	if inode == 0 {
		return 0
	}
	link := "socket:[" + strconv.FormatUint(uint64(inode), 10) + "]"
	if n.holder == 0 || !holds(n.holder, link) {
		var pids []int
		each(func(pid int, _ uint32) { pids = append(pids, pid) })
		slices.Reverse(pids) // The youngest are the likeliest.
		i := slices.IndexFunc(pids, func(pid int) bool { return holds(pid, link) })
		if i < 0 {
			return 0
		}
		n.holder = pids[i]
	}
	stream, _ := streamOf(n.holder) // If it has gone, no call has that number.
	return n.owners[stream]
}

func holds(pid int, link string) bool {
	dir, err := os.Open("/proc/" + strconv.Itoa(pid) + "/fd")
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1) // What was read still counts.
	fd, target := int(dir.Fd()), make([]byte, len(link)+1)
	for _, name := range slices.Backward(names) {
		if n, err := unix.Readlinkat(fd, name, target); err == nil && string(target[:n]) == link {
			return true
		}
	}
	return false
}

func (n *network) dial(request *wire.Dial) {
	answer := &wire.Connected{Dial: request.ID}
	fd, err := capture.Dial(request.Port)
	if err == nil {
		err = n.hand(fd, answer)
	}
	if err != nil {
		answer.Failure = err.Error()
		_ = n.conn.Send(0, answer) // As in Serve.
	}
}

// hand closes fd in the end. A failed send means that the host has gone.
func (n *network) hand(fd int, m *wire.Connected) error {
	if n.relay {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) // It only saves time.
		stream := n.relayed.Add(1) | wire.FirstRelay
		_, start, err := n.relays.Add(stream, fd, wire.MaxRelays/2)
		if err != nil {
			return err
		}
		defer start()
		return n.conn.Send(stream, m)
	}
	n.handing.Lock()
	defer n.handing.Unlock()
	err := wire.SendFDs(n.rights, []int{fd})
	// First, or the connection would outlast the host's close.
	if unix.Close(fd); err != nil {
		return err
	}
	return n.conn.Send(0, m)
}
