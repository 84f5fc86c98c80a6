package audit

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

// TestMain is also a writer: "write DIR SESSION COUNT [FILE-SIZE-LIMIT]". It starts
// when its input ends, and prints a line for each record that Append accepted.
func TestMain(m *testing.M) {
	if len(os.Args) < 5 || os.Args[1] != "write" {
		os.Exit(m.Run())
	}
	if err := write(os.Args[2], os.Args[3], os.Args[4], os.Args[5:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	os.Exit(0)
}

func write(dir, session, count string, limit []string) error {
	_, _ = io.Copy(io.Discard, os.Stdin)
	for _, text := range limit {
		size, _ := strconv.ParseUint(text, 10, 64)
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: size}); err != nil {
			return err
		}
	}
	l, err := Open(dir)
	if err != nil {
		return err
	}
	n, _ := strconv.Atoi(count)
	for i := range n {
		if err := l.Append(bash(session, strconv.Itoa(i))); err != nil {
			return err
		}
		fmt.Println(i)
	}
	return l.Close()
}

func writer(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, append([]string{"write"}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GORACE=atexit_sleep_ms=0"), os.Stderr
	return cmd
}

// wantInOrder checks that a writer's records are there from its first on, and counts them.
func wantInOrder(t *testing.T, l *Log, session string) int {
	t.Helper()
	entries := read(t, l, Filter{Session: session})
	for i, e := range entries {
		if e.Call.Input.Script != strconv.Itoa(i) {
			t.Fatalf("record %d of %s is %s", i, session, e.body)
		}
	}
	return len(entries)
}

func TestProcessesCreateAndWriteAtOnce(t *testing.T) {
	dir := t.TempDir()
	gate, release, err := os.Pipe()
	must(t, err)
	defer gate.Close()
	const writers, each = 8, 25
	var running []*exec.Cmd
	for i := range writers {
		cmd := writer(t, dir, strconv.Itoa(i), strconv.Itoa(each))
		cmd.Stdin = gate
		must(t, cmd.Start())
		running = append(running, cmd)
	}
	must(t, release.Close())
	for _, cmd := range running {
		must(t, cmd.Wait())
	}
	l := openIn(t, dir)
	whole(t, l)
	for i := range writers {
		if got := wantInOrder(t, l, strconv.Itoa(i)); got != each {
			t.Errorf("writer %d has %d records", i, got)
		}
	}
}

func TestGoroutinesShareALog(t *testing.T) {
	l := openIn(t, t.TempDir())
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() {
			for range 10 {
				l.Mask(fmt.Sprint("dummy", i))
				if err := l.Append(bash("s", fmt.Sprint("echo dummy", i))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	whole(t, l)
	group.Wait()
	if report, leaks := whole(t, l), read(t, l, Filter{Text: "dummy"}); report.Records != 40 || len(leaks) > 0 {
		t.Errorf("%d records, %d of them unmasked", report.Records, len(leaks))
	}
}

func TestRecordsSurviveSIGKILL(t *testing.T) {
	dir := t.TempDir()
	accepted := map[string]int{}
	for _, killAfter := range []int{1, 7, 20, 45, 3} {
		session := strconv.Itoa(killAfter)
		cmd := writer(t, dir, session, "1000000")
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if accepted[session]++; accepted[session] == killAfter {
				must(t, cmd.Process.Kill())
			}
		}
		wantError(t, cmd.Wait(), "killed")
	}
	l := openIn(t, dir)
	whole(t, l)
	for session, want := range accepted {
		// One may have been committed and not yet reported.
		if got := wantInOrder(t, l, session); got != want && got != want+1 {
			t.Errorf("%d records were accepted, and %d are there", want, got)
		}
	}
}
