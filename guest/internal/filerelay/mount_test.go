package filerelay

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/fileserver"
)

// Each script runs in a served folder, which is $HOST on the other side.
var scripts = []struct{ name, script, want string }{
	{"git", `git init -q; mkdir d; seq 100 > d/f; git add .; git -c user.name=a -c user.email=a@b commit -qm first
		git clone -q . c; cd c; git mv d e; git gc -q; git fsck; git status --porcelain`, "R  d/f -> e/f\n"},
	{"large files", `seq 1000000 > "$HOST/f"; dd if=f of=g bs=4M status=none; cp g h; cmp "$HOST/f" "$HOST/h"; wc -l < h`, "1000000\n"},
	{"large folders", `mkdir d; touch d/{1..1000}; ls d | wc -l; rm -r d; ls "$HOST"`, "1000\n"},
	{"an edit on the host", `echo a > f; cat f f; echo longer > "$HOST/f"; cat f; echo LONGER > "$HOST/f"; cat f`, "a\na\nlonger\nLONGER\n"},
	{"a file replaced on the host", `echo old > f; exec 3< f; echo new > "$HOST/g"; mv "$HOST/g" "$HOST/f"; cat f - <&3`, "new\nold\n"},
	{"a name remembered as absent", `[ ! -e f ]; echo host > "$HOST/f"; echo guest >> f; cat f`, "host\nguest\n"},
	{"deleted files", `echo a > f; mkfifo p; exec 3< f 4<> p; rm f p; cat /proc/self/fd/3; stat -Lc %h /proc/self/fd/4`, "a\n0\n"},
	{"a shared mapping", `echo abc > f; python3 -c 'import mmap, os; mmap.mmap(os.open("f", os.O_RDWR), 0)[:1] = b"X"'; cat "$HOST/f"`, "Xbc\n"},
	{"programs under an overlay", `mkdir -p a/bin b m; cp /bin/echo a/bin; mount -t overlay -o ro,userxattr,lowerdir=a:b overlay m; m/bin/echo ran`, "ran\n"},
}

func TestMount(t *testing.T) {
	if os.Geteuid() != 0 {
		if _, err := Mount(t.TempDir()); !errors.Is(err, os.ErrPermission) {
			t.Errorf("an ordinary user got %v", err)
		}
		return
	}
	// As the first process of new namespaces, it takes the mount and the children with it.
	const marker = "CORDON_TEST_MOUNT_IN"
	if dir := os.Getenv(marker); dir != "" {
		runScripts(t, dir)
		return
	}
	cmd := exec.Command("/proc/self/exe", "-test.run=^TestMount$", "-test.timeout=5m")
	cmd.Env = append(os.Environ(), marker+"="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// runScripts leaves the mount to other processes: one that waits for its own
// server can deadlock.
func runScripts(t *testing.T, dir string) {
	host, guest := dir+"/host", dir+"/guest"
	must(t, os.MkdirAll(host+"/w", 0o755))
	must(t, os.Mkdir(guest, 0o755))
	relay, err := Mount(guest)
	must(t, err)
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	must(t, relay.Start(fds[0]))
	go func() {
		t.Error("the server ended:", fileserver.Serve(fds[1], fileserver.Config{Root: host, Lifetimes: map[string]time.Duration{"w": time.Hour}}))
		unix.Close(fds[1])
	}()
	for _, c := range scripts {
		t.Run(c.name, func(t *testing.T) {
			cmd := exec.Command("bash", "-ec", `mkdir "$0"; cd "$0"; `+c.script, guest+"/w/"+c.name)
			cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOST=" + host + "/w/" + c.name}
			if got, err := cmd.CombinedOutput(); err != nil || string(got) != c.want {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
		})
	}
}
