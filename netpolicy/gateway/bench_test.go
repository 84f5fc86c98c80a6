package gateway_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"testing"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway"
)

// againstPlainProxy runs a benchmark through the simplest TCP proxy, and then through the gateway.
func againstPlainProxy(b *testing.B, port int, run func(b *testing.B, connect func() *net.TCPConn)) {
	g := gateway.New(gateway.Config{Getenv: func(string) string { return "" }})
	b.Cleanup(func() { _ = g.Close() })
	policy := netpolicy.Policy{Allow: []string{"api.test:*"}, Hosts: map[string]string{"api.test": "127.0.0.1"}}
	if err := g.Update(gateway.Rules{Table: must(netpolicy.Compile(&policy))}); err != nil {
		b.Fatal(err)
	}
	loopback := func(port int) *net.TCPConn {
		return must(net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}))
	}
	plain := serve(b, func(c *net.TCPConn) {
		server, done := loopback(port), make(chan struct{})
		go func() {
			_, _ = io.Copy(server, c)
			_ = server.CloseWrite()
			close(done)
		}()
		_, _ = io.Copy(c, server)
		_ = c.CloseWrite()
		<-done
		_ = server.Close()
	})
	capture := listen(b)
	go func() {
		for c, err := capture.AcceptTCP(); err == nil; c, err = capture.AcceptTCP() {
			g.Handle(c, "api.test", port, 0)
		}
	}()
	b.Run("proxy", func(b *testing.B) { run(b, func() *net.TCPConn { return loopback(plain) }) })
	b.Run("gateway", func(b *testing.B) { run(b, func() *net.TCPConn { return loopback(portOf(capture)) }) })
}

func BenchmarkBulk(b *testing.B) {
	leaf := must(newBench(b).world.Leaf("api.test"))
	for _, kind := range []string{"tcp", "tls", "http", "upload"} {
		b.Run(kind, func(b *testing.B) {
			block := make([]byte, 1<<20)
			port := serve(b, func(tcp *net.TCPConn) {
				var c net.Conn = tcp
				if kind == "tls" {
					c = tls.Server(c, &tls.Config{Certificates: []tls.Certificate{*leaf}})
				}
				for err := error(nil); err == nil; {
					if kind == "upload" {
						_, err = c.Read(block)
					} else {
						_, err = c.Write(block)
					}
				}
			})
			againstPlainProxy(b, port, func(b *testing.B, connect func() *net.TCPConn) {
				var c net.Conn = connect()
				defer c.Close()
				switch kind {
				case "tls":
					c = tls.Client(c, &tls.Config{ServerName: "api.test", InsecureSkipVerify: true})
				case "http", "upload":
					fmt.Fprintf(c, "POST / HTTP/1.1\r\nHost: api.test\r\nContent-Length: %d\r\n\r\n", int64(1)<<50)
				}
				mine := make([]byte, len(block))
				for b.SetBytes(int64(len(mine))); b.Loop(); {
					if kind == "upload" {
						must(c.Write(mine))
					} else {
						must(io.ReadFull(c, mine))
					}
				}
			})
		})
	}
}

func BenchmarkNewConnection(b *testing.B) {
	port := serve(b, func(c *net.TCPConn) {
		if _, err := http.ReadRequest(bufio.NewReader(c)); err == nil {
			_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		}
	})
	againstPlainProxy(b, port, func(b *testing.B, connect func() *net.TCPConn) {
		for b.Loop() {
			c := connect()
			must(io.WriteString(c, "GET / HTTP/1.1\r\nHost: api.test\r\n\r\n"))
			must(io.ReadAll(c))
			_ = c.Close()
		}
	})
}

// The figures include the benchmark's own client and server, which have two descriptors a connection.
func BenchmarkIdle(b *testing.B) {
	const open = 1000
	use := func() (bytes, descriptors float64) {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse), float64(len(must(os.ReadDir("/dev/fd"))))
	}
	block := make([]byte, 256<<10)
	port := serve(b, func(c *net.TCPConn) {
		_, _ = c.Write(block)
		_, _ = c.Read(make([]byte, 1))
	})
	againstPlainProxy(b, port, func(b *testing.B, connect func() *net.TCPConn) {
		scratch := make([]byte, len(block))
		bytesBefore, descriptorsBefore := use()
		var bytes, descriptors float64
		for b.Loop() {
			var conns [open]*net.TCPConn
			for i := range conns {
				conns[i] = connect()
				must(io.ReadFull(conns[i], scratch))
			}
			bytes, descriptors = use()
			for _, c := range conns {
				_ = c.CloseWrite()
				must(io.ReadAll(c))
				_ = c.Close()
			}
		}
		b.ReportMetric((bytes-bytesBefore)/open, "B/conn")
		b.ReportMetric((descriptors-descriptorsBefore)/open, "fds/conn")
		b.ReportMetric(0, "ns/op")
	})
}
