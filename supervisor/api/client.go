package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

// DefaultAddress is where "cordon serve" listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:7711"

// tries is how often a request is sent to a server that is busy.
const tries = 4

// Config says how to reach a server.
type Config struct {
	// URL is http://HOST:PORT, https://HOST:PORT or unix:PATH. By default it is
	// $CORDON_URL, or DefaultAddress.
	URL string
	// Token is by default $CORDON_TOKEN.
	Token string
	TLS   *tls.Config
	// Transport, if set, carries the requests in place of a connection to URL.
	Transport http.RoundTripper
}

// A Client is safe for concurrent use. What the server refuses is a *Problem.
// Wherever a method takes a session, that is its id or its name.
type Client struct {
	base, token string
	http        *http.Client
}

// NewClient does not connect yet.
func NewClient(c Config) (*Client, error) {
	address := strings.TrimSpace(cmp.Or(c.URL, os.Getenv("CORDON_URL"), "http://"+DefaultAddress))
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, TLSClientConfig: c.TLS,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second,
	}
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		address, transport.Proxy = "http://localhost", nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dialer.DialContext(ctx, "unix", path) }
	}
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, fmt.Errorf("%q is not a server's URL: write http://HOST:PORT, https://HOST:PORT or unix:PATH", address)
	}
	return &Client{
		base: strings.TrimRight(address, "/"), token: strings.TrimSpace(cmp.Or(c.Token, os.Getenv("CORDON_TOKEN"))),
		http: &http.Client{Transport: cmp.Or[http.RoundTripper](c.Transport, transport), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

// Close closes the connections that are idle.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// A request has a JSON body, or a raw one, or none.
type request struct {
	method string
	path   []string
	query  url.Values
	header http.Header
	json   any
	raw    io.Reader
}

func at(method string, path ...string) request { return request{method: method, path: path} }

func (r request) with(body any) request {
	r.json = body
	return r
}

// where adds a parameter, unless its value is empty.
func (r request) where(key, value string) request {
	if r.query == nil {
		r.query = url.Values{}
	}
	if value != "" {
		r.query.Set(key, value)
	}
	return r
}

func (c *Client) url(r request) (string, error) {
	text := c.base + "/v1"
	for _, part := range r.path {
		if part == "" {
			return "", errors.New("an id or a name is empty")
		}
		if part = url.PathEscape(part); strings.Trim(part, ".") == "" {
			part = strings.ReplaceAll(part, ".", "%2E")
		}
		text += "/" + part
	}
	if len(r.query) > 0 {
		text += "?" + r.query.Encode()
	}
	return text, nil
}

// send returns a response of success, for the caller to close.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	target, err := c.url(r)
	if err != nil {
		return nil, err
	}
	header := c.header(r.header)
	var encoded []byte
	if r.json != nil {
		if encoded, err = json.Marshal(r.json); err != nil {
			return nil, err
		}
		header.Set("Content-Type", "application/json")
	}
	for try := 1; ; try++ {
		req, err := http.NewRequestWithContext(ctx, r.method, target, cmp.Or[io.Reader](r.raw, bytes.NewReader(encoded)))
		if err != nil {
			return nil, err
		}
		req.Header = header
		resp, err := c.http.Do(req)
		if err != nil {
			return nil, fmt.Errorf("reach Cordon's server: %w", err)
		}
		if resp.StatusCode < http.StatusMultipleChoices {
			return resp, nil
		}
		problem := readProblem(resp)
		if r.raw != nil || !waitToRetry(ctx, try, problem, resp) {
			return nil, problem
		}
	}
}

func (c *Client) header(extra http.Header) http.Header {
	header := extra.Clone()
	if header == nil {
		header = http.Header{}
	}
	if c.token != "" {
		header.Set("Authorization", "Bearer "+c.token)
	}
	return header
}

// waitToRetry waits as long as a server that did nothing asks.
func waitToRetry(ctx context.Context, try int, problem *Problem, resp *http.Response) bool {
	seconds, err := strconv.Atoi(resp.Header.Get("Retry-After"))
	if problem.Code != Busy && problem.Code != Stopping || try == tries || err != nil || seconds > 5 {
		return false
	}
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
		return true
	case <-ctx.Done():
		return false
	}
}

// readProblem closes the body. The answer may be a proxy's.
func readProblem(resp *http.Response) *Problem {
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<20)) // The status is enough to go on.
	problem := new(Problem)
	if json.Unmarshal(body, problem) != nil || problem.Detail == "" {
		problem = &Problem{Title: http.StatusText(resp.StatusCode), Detail: fmt.Sprintf("the server answered %s: %.200q", resp.Status, body)}
	}
	problem.Status = resp.StatusCode
	return problem
}

func fetch[T any](ctx context.Context, c *Client, r request) (answer T, err error) {
	resp, err := c.send(ctx, r)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	if err != nil {
		err = fmt.Errorf("read the server's answer: %w", err)
	}
	return answer, err
}

func list[T any](ctx context.Context, c *Client, r request) ([]T, error) {
	answer, err := fetch[List[T]](ctx, c, r)
	return answer.Items, err
}

// copyTo passes the answer's bytes on.
func (c *Client) copyTo(ctx context.Context, w io.Writer, r request) error {
	resp, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(w, resp.Body)
	return err
}
