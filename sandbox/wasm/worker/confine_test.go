package worker

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// Each try works in a child process until that has loaded the filter.
func TestTheFilterLeavesOnlyOpenFiles(t *testing.T) {
	dir := os.Getenv("CORDON_TEST_FILTERED")
	if dir == "" {
		child := exec.Command("/proc/self/exe", "-test.run", t.Name())
		child.Env = append(os.Environ(), "CORDON_TEST_FILTERED="+t.TempDir())
		if got, _ := child.CombinedOutput(); !strings.HasPrefix(string(got), "before: 0 refused\nafter: 7 refused\n") {
			t.Errorf("got %s", got)
		}
		return
	}
	file, err := os.Create(filepath.Join(dir, "f"))
	if err != nil {
		t.Fatal(err)
	}
	fd, parent := int(file.Fd()), os.Getppid()
	second := func(_ int, err error) error { return err }
	try := func(when string) {
		refused := 0
		for _, err := range []error{
			second(unix.Open(file.Name(), unix.O_RDONLY, 0)), unix.Stat(dir, new(unix.Stat_t)), unix.Fchmod(fd, 0o600), unix.Futimes(fd, nil),
			second(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)), unix.Tgkill(parent, parent, 0), unix.Exec(dir+"/missing", nil, nil),
			second(unix.Write(fd, []byte("x"))),
		} {
			if errors.Is(err, unix.EPERM) {
				refused++
			}
		}
		fmt.Printf("%s: %d refused\n", when, refused)
	}
	try("before")
	runtime.LockOSThread()
	if err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), loadFilter()); err != nil {
		t.Fatal(err)
	}
	try("after")
	unix.Exit(0)
}
