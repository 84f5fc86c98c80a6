package gateway_test

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/cordon-run/cordon/netpolicy"
	"github.com/cordon-run/cordon/netpolicy/gateway"
)

var stars = strings.Repeat("*", len(token.Value))

func (b *bench) placeholder(i int) string {
	_, value, _ := strings.Cut(b.Placeholders()[i], "=")
	return value
}

func basic(password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte("git:"+password))
}

func TestSecretGoesOnlyInHeadersOverTLS(t *testing.T) {
	everyHTTP(t, func(b *bench, secure bool, client func() *http.Client) {
		b.set(allow("api.test:*"), token, gateway.Secret{Name: "OTHER", Value: "dummy-other", Hosts: []string{"other.test", "api.test:1"}})
		mine, other := b.placeholder(0), b.placeholder(1)
		seen := make(chan string, 1)
		url, _ := b.web(secure, func(w http.ResponseWriter, r *http.Request) {
			seen <- fmt.Sprintf("%s %s %s %s %s", r.Header.Get("X-Key"), r.Header.Get("Authorization"), r.Header.Get("X-Other"), r.RequestURI, must(io.ReadAll(r.Body)))
			fmt.Fprint(w, r.Header.Get("Authorization"))
		})
		r := must(http.NewRequest(http.MethodPost, url+"/"+mine, strings.NewReader(mine)))
		r.Header = http.Header{"X-Key": {"k=" + mine}, "Authorization": {basic(mine)}, "X-Other": {other}}
		sent, back := mine, basic(mine)
		if secure {
			sent, back = token.Value, "Basic "+strings.Repeat("*", len(basic(token.Value))-6)
		}
		b.wantAnswer(do(client(), r), 200, back)
		if got, want := <-seen, fmt.Sprintf("k=%s %s %s /%s %s", sent, basic(sent), other, mine, mine); got != want {
			b.Errorf("the server saw %s; want %s", got, want)
		}
	})
}

func TestSecretIsMasked(t *testing.T) {
	everyHTTP(t, func(b *bench, secure bool, client func() *http.Client) {
		b.set(allow("api.test:*"), token)
		url, _ := b.web(secure, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Echo", token.Value)
			w.Header().Set("X-Offered", r.Header.Get("Accept-Encoding"))
			switch r.URL.Path {
			case "/pieces":
				for _, c := range token.Value + "!dummy" {
					fmt.Fprintf(w, "%c", c)
					w.(http.Flusher).Flush()
				}
				w.Header().Set(http.TrailerPrefix+"X-Late", token.Value)
			case "/gzip":
				w.Header().Set("Content-Encoding", "gzip")
				z := gzip.NewWriter(w)
				fmt.Fprint(z, token.Value+"!")
				_ = z.Close()
			case "/br":
				w.Header().Set("Content-Encoding", "br")
				fallthrough
			default:
				fmt.Fprint(w, token.Value)
			}
		})
		c := client()
		if got := fetch(c, "GET", url); got.body != stars || got.header.Get("X-Echo") != stars || got.header.Get("Content-Length") != fmt.Sprint(len(stars)) {
			b.Errorf("got %+v", got)
		}
		if got := fetch(c, "GET", url+"/pieces"); got.body != stars+"!dummy" || got.trailer.Get("X-Late") != stars {
			b.Errorf("got %+v", got)
		}
		got := fetch(c, "GET", url+"/gzip", "Accept-Encoding", "br, gzip;q=0.5, zstd")
		if plain := must(io.ReadAll(must(gzip.NewReader(strings.NewReader(got.body))))); string(plain) != stars+"!" || got.header.Get("X-Offered") != "gzip;q=0.5" {
			b.Errorf("got %q and %v", plain, got.header)
		}
		b.wantAnswer(fetch(c, "GET", url+"/br"), 502, "cannot be searched")
		b.wantAnswer(fetch(c, "HEAD", url+"/br"), 200, "")

		before := b.placeholder(0)
		b.set(allow("api.test:*"), gateway.Secret{Name: token.Name, Value: "dummy-next", Hosts: token.Hosts})
		if b.wantAnswer(fetch(c, "GET", url), 200, stars); b.placeholder(0) != before {
			b.Error("the placeholder changed")
		}
	})
}

func TestWebSocket(t *testing.T) {
	for _, kind := range []string{"passed", "inspected"} {
		t.Run(kind, func(t *testing.T) {
			b := newBench(t)
			key, want := "none", "none"
			if b.set(allow("api.test:*")); kind == "inspected" {
				b.set(ruled, token)
				key, want = b.placeholder(0), stars
			}
			url, _ := b.web(kind == "inspected", func(w http.ResponseWriter, r *http.Request) {
				c := must(websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 1}))
				defer c.CloseNow() //nolint:errcheck // The test has its verdict from the client.
				c.SetReadLimit(-1)
				for {
					_, message, err := c.Read(t.Context())
					if err != nil {
						return
					}
					key := r.Header.Get("X-Key")
					fragments := must(c.Writer(t.Context(), websocket.MessageText))
					fmt.Fprint(fragments, string(message)+key[:2])
					fmt.Fprint(fragments, key[2:])
					_ = fragments.Close()
				}
			})
			c, _, err := websocket.Dial(t.Context(), url+"/chat", &websocket.DialOptions{ //nolint:bodyclose // The library does.
				HTTPClient: b.client(false), HTTPHeader: http.Header{"X-Key": {key}}, CompressionMode: websocket.CompressionContextTakeover,
			})
			if err != nil {
				t.Fatal(err)
			}
			defer c.CloseNow() //nolint:errcheck // It is broken by then.
			c.SetReadLimit(-1)
			for _, size := range []int{1, 200, 200 << 10} {
				text := strings.Repeat("x", size)
				if err := c.Write(t.Context(), websocket.MessageText, []byte(text)); err != nil {
					t.Fatal(err)
				}
				if _, got, err := c.Read(t.Context()); string(got) != text+want {
					t.Fatalf("got %d bytes that end in %q, %v", len(got), got[max(0, len(got)-30):], err)
				}
			}
			b.set(netpolicy.Policy{Allow: ruled.Allow, HTTP: []netpolicy.HTTPRule{{Host: "api.test", Deny: []string{"/chat"}}}})
			if len(b.find(isClosed)) != 1 {
				t.Error("the WebSocket outlived a rule against it")
			}
		})
	}
}

func TestBadSecrets(t *testing.T) {
	b := newBench(t)
	for says, secrets := range map[string][]gateway.Secret{
		"one line": {{Name: "A", Value: "dummy\nmore", Hosts: token.Hosts}}, "no hosts": {{Name: "A", Value: "dummy"}}, "twice": {token, token},
		"every host": {{Name: "A", Value: "dummy", Hosts: []string{"*"}}}, "name": {{Name: "A=B", Value: "dummy", Hosts: token.Hosts}},
	} {
		if err := fmt.Sprint(b.Update(gateway.Rules{Secrets: secrets})); !strings.Contains(err, says) || strings.Contains(err, "dummy") {
			t.Errorf("got %s; want %q", err, says)
		}
	}
}
