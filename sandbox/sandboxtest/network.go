package sandboxtest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"

	"github.com/cordon-run/cordon/sandbox"
)

// An outside stands in for the gateway. No packet leaves the sandbox's own network.
type outside struct {
	mu   sync.Mutex
	seen []string // "HOST:PORT OWNER"
}

// connect has serve take each connection, which is closed afterwards.
func (f *fixture) connect(serve func(sandbox.Connection)) *outside {
	o := new(outside)
	f.spec.Connect = func(c sandbox.Connection) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.seen = append(o.seen, fmt.Sprintf("%s:%d %d", c.Host, c.Port, c.Owner))
		go func() {
			defer c.Conn.Close()
			serve(c)
		}()
	}
	if why := f.box().Info().Offline; why != "" {
		Skip(f, why)
	}
	return o
}

func (o *outside) list() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.seen)
}

func greet(c sandbox.Connection) { fmt.Fprintln(c.Conn, c.Host, c.Port) }

func echo(c sandbox.Connection) { _, _ = io.Copy(c.Conn, c.Conn) } // The client compares.

var networkCases = []testCase{
	{"connections are captured", func(f *fixture) {
		f.connect(greet)
		f.prints(python(`import socket
for to in ("API.test.", 443), ("db_1.a.test", 5432), ("api.test", 4), ("api.test", 53), ("192.0.2.7", 22), ("::ffff:192.0.2.8", 1), ("2001:db8::1", 65535):
	s = socket.create_connection(to)
	assert s.getpeername()[1] == to[1]
	print(s.makefile().read(), end="")`),
			"api.test 443\ndb_1.a.test 5432\napi.test 4\napi.test 53\n192.0.2.7 22\n192.0.2.8 1\n2001:db8::1 65535\n")
	}},
	{"names", func(f *fixture) {
		o := f.connect(greet)
		f.prints(python(`import socket
a, b = (socket.getaddrinfo(n, 80, flags=socket.AI_ADDRCONFIG)[0][4][0] for n in ("a.test", "b.test"))
print(a != b, a == socket.gethostbyname("a.test"), socket.gethostbyaddr(b)[0], socket.gethostbyname("app.localhost"))`), "True True b.test 127.0.0.1\n")
		f.refused(python("import socket\nsocket.gethostbyname('a.invalid')"), "not known")
		f.ok("RES_OPTIONS=use-vc getent hosts over-tcp.test")
		if seen := o.list(); len(seen) > 0 {
			f.Errorf("lookups reached the host: %q", seen)
		}
	}},
	{"servers keep their ports", func(f *fixture) {
		f.connect(greet)
		f.prints(python(`import socket
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("", 53))
udp.sendto(b"local", ("127.0.0.1", 53))
assert udp.recv(9) == b"local"
for port in 53, 80, 443:
	server = socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
	for host in "127.0.0.1", "::1", socket.gethostname():
		socket.create_connection((host, port))
		server.accept()
	print(socket.create_connection(("api.test", port)).makefile().read(), end="")`), "api.test 53\napi.test 80\napi.test 443\n")
	}},
	{"other protocols fail at once", func(f *fixture) {
		f.connect(greet)
		const ping = "import socket\ns = socket.socket(type=socket.SOCK_DGRAM, proto=socket.IPPROTO_ICMP)\ns.sendto(b'\\x08' + bytes(7), ('%s', 0))\ns.recv(99)"
		f.ok(python(fmt.Sprintf(ping, "127.0.0.1")))
		f.refused(python(fmt.Sprintf(ping, "api.test")), "not permitted")
		f.refused("echo > /dev/udp/api.test/123", "not permitted")
		f.refused("echo > /dev/udp/2001:db8::1/443", "not permitted")
	}},
	{"bytes and half-closes pass", func(f *fixture) {
		f.connect(func(c sandbox.Connection) {
			if c.Host == "stalled.test" {
				<-f.Context().Done()
			}
			echo(c)
		})
		f.prints(python(`import os, socket, threading
stalled = socket.create_connection(("stalled.test", 80))
threading.Thread(target=stalled.sendall, args=[bytes(64 << 20)], daemon=True).start()
s, data = socket.create_connection(("echo.test", 7)), os.urandom(5 << 20)
threading.Thread(target=lambda: (s.sendall(data), s.shutdown(socket.SHUT_WR))).start()
print(s.makefile("rb").read() == data, flush=True)
os._exit(0)`), "True\n")
	}},
	{"resets pass", func(f *fixture) {
		heard := make(chan error, 1)
		f.connect(func(c sandbox.Connection) {
			if c.Port == 1 {
				_ = c.Conn.SetLinger(0) // The client tells.
				return
			}
			greet(c)
			_, err := io.ReadAll(c.Conn)
			heard <- err
		})
		f.refused(python("import socket\nsocket.create_connection(('a.test', 1)).recv(1)"), "reset by peer")
		f.ok(python(`import socket, struct
s = socket.create_connection(("a.test", 2))
s.recv(99)
s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))`))
		if err := <-heard; !errors.Is(err, syscall.ECONNRESET) {
			f.Errorf("the host read %v", err)
		}
	}},
	{"each connection has its owner", func(f *fixture) {
		o := f.connect(greet)
		f.exec(sandbox.Command{Owner: 1, Script: "echo > /dev/tcp/quick.test/80"})
		want := []string{"quick.test:80 1"}
		if got := o.list(); !slices.Equal(got, want) {
			f.Errorf("when the command ended, the host had %q", got)
		}
		f.exec(sandbox.Command{Owner: 2, Script: `mkfifo /tmp/go /tmp/done
			setsid bash -c 'cat /tmp/go; cat < /dev/tcp/left.test/80; cat < /dev/tcp/2001:db8::2/80; : > /dev/tcp/gone.test/80; : > /tmp/done' &> /dev/null &`})
		f.exec(sandbox.Command{Owner: 3, Script: "cat < /dev/tcp/own.test/80; : > /tmp/go; cat /tmp/done"})
		// What was closed at once may be nobody's, but is never another's.
		want = append(want, "own.test:80 3", "left.test:80 2", "2001:db8::2:80 2")
		if got := o.list(); len(got) != 5 || !slices.Equal(got[:4], want) || got[4] != "gone.test:80 2" && got[4] != "gone.test:80 0" {
			f.Errorf("got %q, want %q and gone.test", got, want)
		}
	}},
	{"the host dials in", func(f *fixture) {
		dialer := f.box().(sandbox.Dialer)
		if _, err := dialer.Dial(f.Context(), 8000); err == nil {
			f.Error("it reached a port where nothing listens")
		}
		output, wait := f.start(f.Context(), sandbox.Command{Script: python(`import socket
servers = socket.create_server(("127.0.0.1", 8000)), socket.create_server(("::1", 8001), family=socket.AF_INET6)
print("ready", flush=True)
for server in servers:
	with server.accept()[0] as s:
		s.sendall(s.makefile("rb").read())`)})
		f.eventually("the server listens", func() bool { return output.String() != "" })
		sent := bytes.Repeat([]byte(rand.Text()), 50_000)
		for _, port := range []int{8000, 8001} {
			conn, err := dialer.Dial(f.Context(), port)
			f.must(err)
			_, err = conn.Write(sent)
			f.must(errors.Join(err, conn.CloseWrite()))
			if got, err := io.ReadAll(conn); errors.Join(err, conn.Close()) != nil || !bytes.Equal(got, sent) {
				f.Errorf("port %d gave back %d bytes of %d: %v", port, len(got), len(sent), err)
			}
		}
		wait()
	}},
}
