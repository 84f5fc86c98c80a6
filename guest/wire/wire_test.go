package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func samples() []Message {
	limits := []Rlimit{{Resource: 7, Soft: 1, Hard: 1<<64 - 1}}
	files := []File{{Path: "/a", Data: "text", Link: "b"}}
	boot := &Boot{
		Root: Root{
			Layers: []Layer{{Source: Tree{"/s", 1, true}, Overlay: true, Changes: Tree{"/c", 2, true}, Hidden: []string{"h"}, Files: files}},
			Mounts: []Mount{{At: "/m", Attr: 3, Type: "tmpfs", Options: []string{"o"}, Layer: 4, Sub: "s", Make: true}},
			Files:  files, Masked: []string{"/x"}, ReadOnly: []string{"/y"},
		},
		Hostname: "h", Sysctls: []Setting{{"n", "v"}}, Network: Network{Loopback: []byte{1}, Route4: []byte{4}, Route6: []byte{6}, Relay: true}, AgentFilter: []byte{2},
		Workload: Workload{Umask: 0o22, Rlimits: limits, Filter: []byte{3}, TaskFDs: []int{3}, Cgroup: "/g", CPUs: []int{0, 1}},
	}
	return []Message{
		&Hello{Version}, &Ready{"failed", 13, "offline"}, &Dial{1, 80}, &Connected{1, "failure", "a.test", 443, 7}, &Idle{}, &Expect{}, &Ping{}, &Pong{7}, &StepClock{-7}, &Breaches{1, 2}, &Wake{1 << 60, []byte{1}, []Setting{{"n", "v"}}, boot},
		&Kill{}, &Signal{15}, &Resize{24, 80}, &Close{Stderr}, &Ack{Stdout, 1 << 20},
		&Data{Stdout, []byte("\x00\xff")},
		&Exec{Args: []string{"a", "", "\xff"}, Env: []string{"K=v"}, Dir: "/d", Files: true, Stdin: true, Merge: true, Terminal: Resize{1, 2}, Rlimits: limits},
		&Exit{Failure: "f", Status: -1, Signal: 9, Dir: "/d", CPU: 5, PeakMemory: 6, Left: 7, Names: []string{"n"}},
		boot,
	}
}

func encode(t testing.TB, m Message) []byte {
	var stream bytes.Buffer
	if err := NewConn(&stream).Send(7, m); err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

func TestRoundTrip(t *testing.T) {
	for _, m := range samples() {
		stream, got, err := NewConn(bytes.NewBuffer(encode(t, m))).Receive()
		if err != nil || stream != 7 || !reflect.DeepEqual(got, m) {
			t.Errorf("%#v came back as %#v on stream %d, %v", m, got, stream, err)
		}
	}
}

func TestBadFrames(t *testing.T) {
	for name, frame := range map[string]string{
		"too long":       "\xff\xff\xff\xff\x00\x00\x00\x00\x06",
		"unknown kind":   "\x00\x00\x00\x00\x00\x00\x00\x00\xee",
		"missing field":  "\x00\x00\x00\x00\x00\x00\x00\x00\x01",
		"trailing bytes": "\x00\x00\x00\x02\x00\x00\x00\x00\x01\x01\x01",
		"false length":   "\x00\x00\x00\x04\x00\x00\x00\x00\x06\x01\xff\xff\x7f",
		"out of range":   "\x00\x00\x00\x02\x00\x00\x00\x00\x08\xff\x7f",
	} {
		if _, _, err := NewConn(bytes.NewBufferString(frame)).Receive(); !errors.Is(err, ErrProtocol) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnOversizedMessageIsNotSent(t *testing.T) {
	var stream bytes.Buffer
	if err := NewConn(&stream).Send(1, &Exec{Dir: strings.Repeat("x", maxPayload)}); !errors.Is(err, ErrTooLarge) || stream.Len() > 0 {
		t.Errorf("got %v after %d bytes", err, stream.Len())
	}
}

func TestTheWindowHoldsBothEnds(t *testing.T) {
	conn := NewConn(new(bytes.Buffer))
	in := NewInbox(conn, 1, Stdout)
	if full, over := in.Put(make([]byte, window)), in.Put([]byte{0}); full != nil || !errors.Is(over, ErrProtocol) {
		t.Errorf("got %v and %v", full, over)
	}

	from, to := io.Pipe()
	out := NewOutbox(NewConn(struct {
		io.Reader
		io.Writer
	}{nil, to}), 1, Stdin)
	go func() {
		_, _ = io.CopyN(io.Discard, from, window+window/chunk*headerSize)
		out.Close()
		_, _ = io.Copy(io.Discard, from)
	}()
	if n, err := out.Write(make([]byte, 2*window)); n != window || err == nil {
		t.Errorf("wrote %d bytes with no Ack, %v", n, err)
	}
	to.CloseWithError(nil)
}

func TestRelaysAreBounded(t *testing.T) {
	relays := NewRelays(NewConn(new(bytes.Buffer)))
	for _, c := range []struct {
		stream uint32
		want   error
	}{{1, ErrProtocol}, {FirstRelay, nil}, {FirstRelay, ErrProtocol}, {FirstRelay + 1, nil}, {FirstRelay + 2, ErrProtocol}} {
		socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			t.Fatal(err)
		}
		if r, _, err := relays.Add(c.stream, socket, 2); !errors.Is(err, c.want) {
			t.Errorf("stream %d: got %v, want %v", c.stream, err, c.want)
		} else if err == nil {
			defer r.socket.Close()
		}
	}
	full, over := relays.Handle(FirstRelay, &Data{Bytes: make([]byte, relayWindow)}), relays.Handle(FirstRelay, &Data{Bytes: []byte{0}})
	if full != nil || !errors.Is(over, ErrProtocol) {
		t.Errorf("got %v and %v", full, over)
	}
}

func FuzzReceive(f *testing.F) {
	for _, m := range samples() {
		f.Add(encode(f, m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, m, err := NewConn(bytes.NewBuffer(data)).Receive()
		if err != nil {
			return
		}
		if _, again, err := NewConn(bytes.NewBuffer(encode(t, m))).Receive(); err != nil || !reflect.DeepEqual(m, again) {
			t.Errorf("%#v came back as %#v, %v", m, again, err)
		}
	})
}
