package sniff

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

var errStranger = errors.New("stranger")

// watch feeds a stream in pieces to a Watcher that passes only good.test.
func watch(stream string, size int) (passed string, err error) {
	w := Watcher{Check: func(c Claim) error {
		if c.Host != "good.test" {
			return errStranger
		}
		return nil
	}}
	var all []byte
	for piece := range slices.Chunk([]byte(stream), size) {
		out, err := w.Feed(piece)
		if all = append(all, out...); err != nil {
			return string(all), err
		}
		clear(piece) // As a buffer that is used again.
	}
	return string(all), nil
}

// helloFor makes a ClientHello with an ECH decoy, in records of a size.
func helloFor(size int, names ...string) string {
	var b cryptobyte.Builder
	b.AddUint8(clientHello)
	b.AddUint24LengthPrefixed(func(b *cryptobyte.Builder) {
		b.AddBytes(slices.Concat([]byte{3, 3}, make([]byte, 32), []byte{0, 0, 2, 0x13, 1, 1, 0}))
		b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
			b.AddBytes([]byte{0xfe, 0x0d, 0, 3, 0, 1, 2})
			for _, name := range names {
				n := byte(len(name))
				b.AddBytes(append([]byte{0, 0, 0, n + 5, 0, n + 3, 0, 0, n}, name...))
			}
		})
	})
	var records []byte
	for piece := range slices.Chunk(b.BytesOrPanic(), size) {
		records = slices.Concat(records, []byte{recordHandshake, 3, 1, 0, byte(len(piece))}, piece)
	}
	return string(records)
}

func http2For(hosts ...string) string {
	var out, block bytes.Buffer
	framer, encoder := http2.NewFramer(&out, nil), hpack.NewEncoder(&block)
	for _, host := range hosts {
		block.Reset()
		_ = encoder.WriteField(hpack.HeaderField{Name: ":authority", Value: host})
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Next(1), PadLength: 3, Priority: http2.PriorityParam{Weight: 1}})
		_ = framer.WriteContinuation(1, true, block.Bytes())
		_ = framer.WriteData(1, true, []byte("a body"))
	}
	return preface + out.String()
}

const (
	post    = "POST / HTTP/1.1\r\nHost: good.test\r\n"
	good    = post + "\r\n"
	bad     = "GET / HTTP/1.1\r\nHost: bad.test\r\n\r\n"
	chunked = post + "Transfer-Encoding: chunked\r\n\r\n"
	upgrade = post + "Upgrade: websocket\r\n\r\n"
)

var streams = map[error][]string{
	nil: {
		good + "\r\n" + good, "GET / HTTP/1.0\n\n", post + "Content-Length: 34\r\n\r\n" + bad + good, chunked + "22;x\r\n" + bad + "\r\n0\r\nA: b\r\n\r\n" + good,
		upgrade + "\x81\x85" + bad, "PING", "SSH-2.0-x\r\n" + bad, "GET key\r\n", "\x16\x00", strings.Repeat("a", MaxHead+2),
		helloFor(200, "good.test") + bad, helloFor(1, "good.test"), helloFor(200), http2For("good.test", "good.test"),
	},
	errStranger: {
		bad, "\r\n" + bad, good + bad, upgrade + bad, chunked + "0\r\n\r\n" + bad, post + "host:bad.test\r\n\r\n", "get\t/  HTTP/1.1\nHOST: bad.test\n\n",
		"GET http://bad.test/ HTTP/1.1\r\nHost: good.test\r\n\r\n", "CONNECT bad.test:443 HTTP/1.1\r\n\r\n",
		helloFor(200, "bad.test"), helloFor(3, "bad.test"), http2For("good.test", "bad.test"), upgrade + http2For("bad.test"),
	},
	ErrMalformed: {
		post + "Host : bad.test\r\n\r\n", post + " bad.test\r\n\r\n", post + "A: b\rHost: bad.test\r\n\r\n", good + "\x00\r\n\r\n" + bad,
		post + "Content-Length: 34\r\nContent-Length: 0\r\n\r\n" + bad, post + "Content-Length: 39\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + bad,
		post + "Content-Length: +34\r\n\r\n" + bad, chunked + "22\n" + bad, chunked + "1\r\nab\r\n", chunked + "0\r\n" + bad,
		post + "A: " + strings.Repeat("a", MaxHead), "GET /" + strings.Repeat("a", MaxHead),
		helloFor(200, "good.test", "bad.test"), "\x16\x03\x01\x00\x00" + helloFor(200, "bad.test"), "\x15\x03\x01\x00\x02\x01\x5a" + helloFor(200, "bad.test"),
	},
}

func TestWatcher(t *testing.T) {
	for want, list := range streams {
		for _, stream := range list {
			for _, size := range []int{1, 2, 7, 40, 1 << 20} {
				passed, err := watch(stream, max(size, len(stream)/100))
				if !errors.Is(err, want) || want == nil && passed != stream {
					t.Errorf("%.120q in pieces of %d gives %.120q, %v; want %v", stream, size, passed, err, want)
				}
				if want != nil && (len(passed) == len(stream) || strings.Contains(passed, " bad.test\r\n")) {
					t.Errorf("%.120q in pieces of %d got through", stream, size)
				}
			}
		}
	}
}

func realHello() []byte {
	client, server := net.Pipe()
	defer server.Close()
	go func() {
		_ = tls.Client(client, &tls.Config{ServerName: "good.test", NextProtos: []string{"h2", "x"}}).Handshake()
	}()
	b := make([]byte, MaxHead)
	n, _ := server.Read(b)
	return b[:n]
}

func TestRealHello(t *testing.T) {
	b := realHello()
	if h, n, err := ReadHello(append(b, 1)); h.Name != "good.test" || !slices.Equal(h.Protocols, []string{"h2", "x"}) || n != len(b) || err != nil {
		t.Errorf("got %+v, %d, %v", h, n, err)
	}
}

type playback struct {
	net.Conn
	from io.Reader
}

func (p playback) Read(b []byte) (int, error) { return p.from.Read(b) }

func (playback) Write(b []byte) (int, error) { return len(b), nil }

// What gets through is never changed, and Go's own servers find no other host in it.
func FuzzWatcher(f *testing.F) {
	f.Add(string(realHello()), uint8(200))
	for _, list := range streams {
		for _, stream := range list {
			f.Add(stream[:min(len(stream), 1000)], uint8(6))
		}
	}
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		passed, err := watch(stream, int(size)+1)
		if _, whole := watch(stream, len(stream)+1); !strings.HasPrefix(stream, passed) || (err == nil) != (whole == nil) && len(stream) < MaxHead {
			t.Fatalf("it passed %q with %v, and whole it gives %v", passed, err, whole)
		}
		var hosts []string
		if Detect([]byte(passed)) == TLS {
			_ = tls.Server(playback{from: strings.NewReader(passed)}, &tls.Config{GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
				hosts = append(hosts, h.ServerName)
				return nil, io.EOF
			}}).Handshake()
		}
		for r := bufio.NewReader(strings.NewReader(passed)); ; {
			request, err := http.ReadRequest(r)
			if err != nil || request.ProtoMajor != 1 {
				break
			}
			hosts = append(hosts, request.Host)
			if _, err := io.Copy(io.Discard, request.Body); err != nil {
				break
			}
		}
		if slices.ContainsFunc(hosts, func(host string) bool { return host != "" && host != "good.test" }) {
			t.Fatalf("%q names %q", passed, hosts)
		}
	})
}
