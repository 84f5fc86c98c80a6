package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A child is a process that answers each line with one.
type child struct {
	name string
	cmd  *exec.Cmd
	in   io.WriteCloser
	out  *bufio.Reader
}

func startChild(name, dir string, args ...string) (*child, error) {
	c := &child{name: name, cmd: exec.Command(args[0], args[1:]...)}
	// With no proxy variable, nothing can leave loopback.
	c.cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.Contains(strings.ToLower(pair), "_proxy=") })
	c.cmd.Dir, c.cmd.Stderr = dir, os.Stderr
	in, inErr := c.cmd.StdinPipe()
	out, outErr := c.cmd.StdoutPipe()
	c.in, c.out = in, bufio.NewReader(out)
	return c, errors.Join(inErr, outErr, c.cmd.Start())
}

func (c *child) do(job string) (took time.Duration, err error) {
	fmt.Fprintln(c.in, job)
	if _, err := fmt.Fscanln(c.out, &took); err != nil {
		return 0, fmt.Errorf("%s: %s: %w", c.name, job, err)
	}
	return took, nil
}

func (c *child) end() error { return errors.Join(c.in.Close(), c.cmd.Wait()) }

func (b *bench) egress() (err error) {
	chunk := make([]byte, 1<<20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/bulk" {
			w.Header().Set("Content-Length", strconv.Itoa(bulkSize))
			for range bulkSize / len(chunk) {
				_, _ = w.Write(chunk) // The client counts.
			}
		}
	}))
	defer server.Close()
	children, err := b.egressRunners(server.Listener.Addr().String())
	defer func() {
		for _, c := range slices.Backward(children) {
			err = errors.Join(err, c.end())
		}
	}()
	if err != nil {
		return err
	}
	clients := children[1:]
	bulk, err := take("Download 256 MiB", "bulk", 15, 1, clients)
	if err != nil {
		return err
	}
	judge("The plain proxy's speed / Cordon's", ratio(bulk[0], bulk[1]), 1/0.8, "x")
	connect, err := take("A new connection with one request", "connect", 40, batch, clients)
	if err != nil {
		return err
	}
	judge("Cordon / the plain proxy", ratio(connect[0], connect[1]), 1.5, "x")
	return holdOpen(clients[0])
}

// egressRunners starts the plain proxy, then the clients: through Cordon, through that proxy, and others.
func (b *bench) egressRunners(server string) (children []*child, err error) {
	dir, port := filepath.Join(b.dir, "egress"), strings.TrimPrefix(server, "127.0.0.1:")
	self, err := os.ReadFile("/proc/self/exe")
	program, policy, settings := dir+"/bench", b.dir+"/egress.yaml", b.dir+"/srt.json"
	err = errors.Join(err, os.Mkdir(dir, 0o755), os.WriteFile(program, self, 0o755),
		os.WriteFile(policy, []byte("version: 1\nlimits: {timeout: 1h}\negress: {allow: ['bench.test:"+port+"'], hosts: {bench.test: 127.0.0.1}}\n"), 0o644),
		os.WriteFile(settings, []byte(`{"network": {"allowedDomains": ["localhost"], "deniedDomains": []},
			"filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}`), 0o644))
	start := func(name string, args ...string) {
		if err == nil {
			var c *child
			if c, err = startChild(name, dir, args...); err == nil {
				children = append(children, c)
			}
		}
	}
	var proxy string
	if start("the plain proxy", program, proxyRole, server); err == nil {
		_, err = fmt.Fscanln(children[0].out, &proxy)
	}
	start("cordon run", b.cordon, "run", "-i", "--policy", policy, "--", program, clientRole, "bench.test:"+port)
	start("a plain one-hop Go TCP proxy", program, clientRole, proxy)
	start("direct loopback", program, clientRole, server)
	if srt, missing := exec.LookPath("srt"); missing == nil {
		start("sandbox-runtime, by CONNECT", srt, "--settings", settings, program, proxiedRole, "localhost:"+port)
	} else {
		fmt.Println("\nsandbox-runtime is left out, as srt is not on PATH.")
	}
	return children, err
}

// take is race for clients that time themselves, over count operations.
func take(title, job string, rounds, count int, clients []*child) ([]time.Duration, error) {
	times := make([][]time.Duration, len(clients))
	for round := range 1 + rounds {
		for _, i := range rand.Perm(len(clients)) {
			took, err := clients[i].do(job)
			if err != nil {
				return nil, err
			}
			if round > 0 {
				times[i] = append(times[i], took/time.Duration(count))
			}
		}
	}
	fmt.Printf("\n%-52s %9s\n", fmt.Sprintf("%s, %d rounds", title, rounds), "p50 ms")
	medians := make([]time.Duration, len(clients))
	for i, t := range times {
		slices.Sort(t)
		medians[i] = t[len(t)/2]
		fmt.Printf("  %-50s %9.3f\n", clients[i].name, medians[i].Seconds()*1e3)
	}
	return medians, nil
}

func holdOpen(cordon *child) error {
	fmt.Printf("\n%-52s %9s\n", "Cordon's resident memory, by open connections", "MiB")
	for open := 0; ; open += held {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", cordon.cmd.Process.Pid))
		var size, resident int
		if _, failure := fmt.Sscan(string(status), &size, &resident); failure != nil {
			return errors.Join(err, failure)
		}
		fmt.Printf("  %-50d %9.1f\n", open, float64(resident*os.Getpagesize())/(1<<20))
		if open >= 1000 {
			return nil
		}
		if _, err := cordon.do("hold"); err != nil {
			return err
		}
	}
}
