package benchcmd

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cordon-run/cordon/supervisor/api"
)

// A server is a "cordon serve" of one tier, with a home of its own.
type server struct {
	*bench
	tier *tier
	// config has an agent's token, and client is made from it.
	config api.Config
	client *api.Client
	admin  string
	// home has its state.
	home  string
	plain http.Client
	stop  func() error
}

// serve starts a server, for the caller to stop.
func (b *bench) serve(t *tier, env []string, flags ...string) (*server, error) {
	socket := b.run + "/api" + strconv.FormatInt(b.serial.Add(1), 10)
	return b.serveAt(&net.UnixAddr{Net: "unix", Name: socket}, "unix:"+socket, t, env, append([]string{"--workspace", b.project}, flags...))
}

// serveOnLoopback is serve for clients that speak only TCP, in the default tier and with no workspace.
func (b *bench) serveOnLoopback() (*server, error) {
	at, err := freePort()
	if err != nil {
		return nil, err
	}
	return b.serveAt(at, "http://"+at.String(), new(tier), nil, nil)
}

func freePort() (net.Addr, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return free.Addr(), free.Close()
}

func (b *bench) serveAt(at net.Addr, url string, t *tier, env, flags []string) (*server, error) {
	number := strconv.FormatInt(b.serial.Add(1), 10)
	logPath := b.run + "/server" + number
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	s := &server{bench: b, tier: t, admin: rand.Text(), home: b.dir + "/home" + number}
	s.plain.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, at.Network(), at.String())
	}}
	cmd := b.command(slices.Concat(t.env, env, []string{"CORDON_HOME=" + s.home, "CORDON_TOKEN=" + s.admin}),
		slices.Concat([]string{b.cordon, "serve", "--listen", strings.TrimPrefix(url, "http://"), "--shutdown-grace", "1s"}, t.flags, t.image, flags)...)
	cmd.Stderr, cmd.SysProcAttr.Pdeathsig = log, syscall.SIGTERM
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var exit error
	alive, ended := context.WithCancel(b.ctx)
	gone := make(chan struct{})
	go func() {
		if exit = cmd.Wait(); exit != nil {
			said, _ := os.ReadFile(logPath) // It only adds to the error.
			exit = fmt.Errorf("cordon serve: %w: %s", exit, said[max(len(said)-600, 0):])
		}
		ended()
		close(gone)
	}()
	s.stop = func() error {
		s.plain.CloseIdleConnections()
		if s.client != nil {
			s.client.Close()
		}
		_ = cmd.Process.Signal(syscall.SIGTERM) // Its exit tells.
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		<-gone
		return exit
	}
	if err := s.connect(alive, url); err != nil {
		return nil, cmp.Or(s.stop(), err)
	}
	return s, nil
}

// connect waits for the server, and becomes an agent of it.
func (s *server) connect(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	admin, err := api.NewClient(api.Config{URL: url, Token: s.admin})
	if err != nil {
		return err
	}
	defer admin.Close()
	var issued api.Token
	for ; issued.Secret == ""; time.Sleep(5 * time.Millisecond) {
		if issued, err = admin.NewToken(ctx, api.NewToken{Name: "bench", Role: api.Agent, E2B: true}); err != nil && ctx.Err() != nil {
			return err
		}
	}
	s.config = api.Config{URL: url, Token: issued.Secret}
	s.client, err = api.NewClient(s.config)
	return err
}

// settle waits until no pool is refilling or tearing down.
func (s *server) settle() error {
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		pending, err := s.metric("cordon_pool_pending")
		if err != nil || pending == 0 {
			return err
		} else if time.Now().After(deadline) {
			return fmt.Errorf("the pool has not settled in %v", patience)
		}
	}
}

// metric adds up a gauge over its labels.
func (s *server) metric(name string) (sum float64, err error) {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http://localhost/metrics", nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+s.admin)
	request.Header.Set("Accept-Encoding", "identity")
	response, err := s.plain.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("/metrics: %s", response.Status)
	}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if line := lines.Text(); strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			value, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
			if sum += value; err != nil {
				return 0, err
			}
		}
	}
	return sum, lines.Err()
}

// stopInto is for a defer.
func (s *server) stopInto(err *error) { *err = errors.Join(*err, s.stop()) }
