package capture

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
)

const (
	ttl = 60
	// maxStreams clients may ask over TCP at once, each for streamTime.
	maxStreams = 64
	streamTime = 30 * time.Second
)

// A resolver answers for every name by itself. Nothing is ever looked up.
type resolver struct {
	names   names
	queries *os.File
	// replies is a raw socket. One bound to port 53 would keep a server from it.
	replies int
	streams atomic.Int32
}

func newResolver() (r *resolver, err error) {
	r = &resolver{names: names{indexes: map[string]uint32{}}}
	if r.queries, err = listen(trap4, unix.SOCK_DGRAM); err != nil {
		return nil, err
	}
	if r.replies, err = unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_RAW); err != nil {
		r.queries.Close()
		return nil, fmt.Errorf("make a raw socket: %w", err)
	}
	// A burst of lookups must not overflow it: each loss costs the client seconds.
	raw, _ := r.queries.SyscallConn() // It is open.
	return r, raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, 4<<20) })
}

func (r *resolver) serve() {
	query, control := make([]byte, 1500), make([]byte, 64)
	raw, _ := r.queries.SyscallConn() // It is never closed.
	_ = raw.Read(func(fd uintptr) bool {
		for {
			n, size, _, from, err := unix.Recvmsg(int(fd), query, control, 0)
			if err == unix.EAGAIN {
				return false
			}
			if messages, _ := unix.ParseSocketControlMessage(control[:size]); err == nil && len(messages) == 1 {
				to, _ := unix.ParseOrigDstAddr(&messages[0]) // If it fails, the address is not valid.
				r.reply(addrPort(to), addrPort(from), r.answer(query[:n]))
			}
		}
	})
}

func (r *resolver) reply(from, to netip.AddrPort, answer []byte) {
	if answer == nil || !from.IsValid() {
		return
	}
	// The kernel fills in the IP header's length and checksum, and UDP may do without one.
	packet := slices.Concat([]byte{0x45, 0, 0, 0, 0, 0, 0, 0, 64, unix.IPPROTO_UDP, 0, 0}, from.Addr().AsSlice(), to.Addr().AsSlice())
	for _, field := range []uint16{from.Port(), to.Port(), uint16(8 + len(answer)), 0} {
		packet = binary.BigEndian.AppendUint16(packet, field)
	}
	_ = unix.Sendto(r.replies, append(packet, answer...), unix.MSG_DONTWAIT, sockaddr(netip.AddrPortFrom(to.Addr(), 0))) // The client asks again.
}

// serveStream takes over fd, and does not wait.
func (r *resolver) serveStream(fd int) {
	_ = unix.SetNonblock(fd, true) // It is a socket.
	stream := os.NewFile(uintptr(fd), "dns")
	crowded := r.streams.Add(1) > maxStreams
	go func() {
		defer r.streams.Add(-1)
		defer stream.Close()
		var size [2]byte
		for err := stream.SetDeadline(time.Now().Add(streamTime)); err == nil && !crowded; {
			if _, err := io.ReadFull(stream, size[:]); err != nil {
				return
			}
			query := make([]byte, binary.BigEndian.Uint16(size[:]))
			if _, err := io.ReadFull(stream, query); err != nil {
				return
			}
			answer := r.answer(query)
			_, err = stream.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
		}
	}()
}

// answer returns nil for what is no query.
func (r *resolver) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	asked, err := parser.Start(query)
	if err != nil || asked.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: asked.ID, Response: true, OpCode: asked.OpCode, RecursionDesired: asked.RecursionDesired, RecursionAvailable: true,
	}}
	if question, err := parser.Question(); err != nil || asked.OpCode != 0 {
		reply.RCode = dnsmessage.RCodeFormatError
	} else {
		reply.Questions = []dnsmessage.Question{question}
		record, exists := r.lookUp(strings.ToLower(strings.TrimSuffix(question.Name.String(), ".")), question.Type)
		if !exists {
			reply.RCode = dnsmessage.RCodeNameError
		} else if record != nil {
			reply.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: ttl}, Body: record}}
		}
	}
	packed, _ := reply.Pack() // What cannot be packed gets no answer.
	return packed
}

// lookUp has only IPv4 addresses for names. The host connects by either.
func (r *resolver) lookUp(name string, kind dnsmessage.Type) (record dnsmessage.ResourceBody, exists bool) {
	under := func(zone string) bool { return strings.HasSuffix("."+name, "."+zone) }
	switch {
	case under("arpa"):
		return r.reverse(name, kind)
	case under("invalid") || name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "":
		return nil, false
	case kind != dnsmessage.TypeA:
		return nil, true
	case under("localhost"):
		return &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}, true
	}
	return &dnsmessage.AResource{A: r.names.address(name)}, true
}

func (r *resolver) reverse(name string, kind dnsmessage.Type) (record dnsmessage.ResourceBody, exists bool) {
	labels := strings.Split(strings.TrimSuffix(name, ".in-addr.arpa"), ".")
	slices.Reverse(labels)
	address, _ := netip.ParseAddr(strings.Join(labels, ".")) // What is none has no name.
	host, exists := r.names.name(address)
	if target, err := dnsmessage.NewName(host + "."); exists && err == nil && kind == dnsmessage.TypePTR {
		return &dnsmessage.PTRResource{PTR: target}, true
	}
	return nil, exists
}
