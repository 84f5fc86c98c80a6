package soaktest

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// callsEach is how many calls a session gets before another takes its place.
const callsEach = 100

// BenchmarkCalls makes b.N calls in one life of a server, and fails if what that
// holds at rest has grown from after the first fifth. It needs the machine to itself.
func BenchmarkCalls(b *testing.B) {
	s := newServer(b)
	s.launch()
	s.await()
	s.work(b.N / 5)
	early := s.gauges()
	s.work(b.N - b.N/5)
	for name, late := range s.gauges() {
		b.ReportMetric(early[name], name+"-early")
		// The pool follows demand, and may hold a few spares more.
		if b.ReportMetric(late, name+"-late"); b.N >= 50*callsEach && late > 1.25*early[name]+4 {
			b.Errorf("%s grew from %v to %v", name, early[name], late)
		}
	}
	s.stop()
	s.checkLeftovers()
}

func (s *server) work(calls int) {
	const clients = 2
	var working sync.WaitGroup
	for range clients {
		working.Go(func() {
			for left := calls / clients; left > 0 && !s.Failed(); left -= callsEach {
				if err := s.useSession(min(left, callsEach)); err != nil {
					s.Error(err)
				}
			}
		})
	}
	working.Wait()
}

func (s *server) useSession(calls int) error {
	session, err := s.NewSession(s.Context(), api.NewSession{})
	if err != nil {
		return err
	}
	for i := range calls {
		call := supervisor.Call{Name: "Bash", Input: fmt.Appendf(nil, `{"command": "echo %d >f"}`, i)}
		if i%10 == 9 {
			call = supervisor.Call{Name: "Read", Input: []byte(`{"file_path": "f"}`)}
		}
		if result, err := s.Do(s.Context(), session.ID, call, api.CallOptions{}); err != nil || result.Status != supervisor.OK {
			return fmt.Errorf("a call gave %+v, and the error %v", result, err) //nolint:errorlint // It may be nil.
		}
	}
	return s.RemoveSession(s.Context(), session.ID)
}

func (s *server) gauges() map[string]float64 {
	s.eventually("the pool rests", func() bool { return s.metric("cordon_pool_pending") == 0 })
	time.Sleep(15 * time.Second) // It gives up the spares that the work had called for.
	g := map[string]float64{
		"descriptors": s.metric("process_open_fds"), "goroutines": s.metric("go_goroutines"), "MiB": s.metric("process_resident_memory_bytes") / (1 << 20),
		"processes": 0, "cgroups": 0,
	}
	for _, p := range descendants(s.process.Process.Pid) {
		g["processes"]++
		_ = p.Release()
	}
	mounts, err := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", s.process.Process.Pid))
	s.must(err)
	g["mounts"] = float64(strings.Count(string(mounts), "\n"))
	s.must(filepath.WalkDir("/sys/fs/cgroup", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), "cordon-") {
			g["cgroups"]++
		}
		return nil
	}))
	return g
}

func (s *server) metric(name string) float64 {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", s.dir+"/api")
	}}}
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, "http://localhost/metrics", nil)
	s.must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(request)
	s.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.must(err)
	line := regexp.MustCompile(`(?m)^` + name + ` \S+$`).Find(text)
	value, err := strconv.ParseFloat(strings.TrimPrefix(string(line), name+" "), 64)
	s.must(err)
	return value
}
