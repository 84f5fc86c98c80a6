package sandboxtest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"syscall"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/images/oci/ocitest"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

var furnishedCases = []testCase{
	{"a furnished host has a user with sudo, and stays confined", func(f *fixture) {
		f.spec.Furnished = true
		f.prints(`echo $(id -un) $HOME $(umask) $(sudo id -u) $(sudo -Hu root X=x sh -c 'echo $HOME $X $SUDO_USER'); sudo mkdir /data; touch ~/f; sudo touch /data/f`,
			"user /home/user 0022 0 /root x user\n")
		f.refused("sudo touch /usr/bin/f", "Read-only file system")
		f.refused("sudo cat /etc/shadow", "No such file")
		f.refused("sudo mknod /disk b 8 0", "not permitted")
		f.refused("sudo --bogus true", "no option --bogus")
		f.refused("sudo -u missing true", "unknown user missing")
		f.prints("stat -c %U /data/f ~/f", ifManyIDs("root\nuser\n", "user\nuser\n"))
		if f.stop(); f.ok("ls /data ~") != "/data:\nf\n\n/home/user:\nf\n" {
			f.Error("the files did not outlast the sandbox")
		}
	}},
	{"a furnished image keeps its accounts and its PATH", func(f *fixture) {
		f.spec.Furnished = true
		f.useImage(ocitest.Image{Env: []string{"PATH=/own:/bin"}}, f.busybox(), []ocitest.Entry{
			ocitest.File("etc/profile", "PATH=/bin; . /etc/profile.d/*.sh\n"), ocitest.File("etc/group", "root:x:0:\ntaken:x:1000:"),
		})
		login := func(asRoot bool, script string) string {
			output, _ := f.exec(sandbox.Command{Login: true, AsRoot: asRoot, Script: script})
			return output
		}
		if got := login(false, "echo $(id -un) $(id -u) $HOME ${PATH##*.local/bin}; touch ~/f"); got != "user 1001 /home/user :/own:/bin\n" {
			f.Errorf("the user's login printed %q", got)
		}
		if got := login(true, "echo $(id -u) $HOME; echo added:x:7:7::/: >> /etc/passwd"); got != "0 /root\n" {
			f.Errorf("root's login printed %q", got)
		}
		f.stop()
		f.prints("grep -cE '^(added|user|app):' /etc/passwd; ls ~", "3\nf\n")
	}},
	{"a command tells its id, takes signals and is measured", func(f *fixture) {
		pids, signals := make(chan int, 1), make(chan syscall.Signal)
		output, wait := f.start(f.Context(), sandbox.Command{
			Login: true, Script: `held=$(printf %8000000s); trap 'echo term' TERM; echo "pid $$"; while :; do sleep 0.1; done`,
			Started: func(pid int) { pids <- pid }, Signals: signals,
		})
		said := fmt.Sprintf("pid %d\n", <-pids)
		f.eventually("it prints its id", func() bool { return strings.Contains(output.String(), said) })
		if meter, ok := f.box().(sandbox.Meter); !ok {
			f.Error("the sandbox cannot be measured")
		} else if _, memory, err := meter.Measure(f.Context()); err != nil || memory < 8_000_000 {
			f.Errorf("it holds %d bytes, with the error %v", memory, err)
		}
		signals <- syscall.SIGTERM
		f.eventually("it has the signal", func() bool { return strings.Contains(output.String(), "term\n") })
		if signals <- syscall.SIGKILL; wait().Signal != syscall.SIGKILL {
			f.Error("it was not killed")
		}
		_, err := f.box().Exec(f.Context(), sandbox.Command{Place: sandbox.Place{Dir: "/tmp/missing"}, Exact: true, Script: "true"})
		if err == nil || !strings.Contains(err.Error(), "/tmp/missing does not exist") {
			f.Errorf("a missing folder gave %v", err)
		}
	}},
	{"a watch sees a new folder, and an upload as one write", func(f *fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		box, lines, done := f.box(), new(buffer), make(chan struct{})
		at := sandbox.Place{Dir: vfs.Root}
		go func() {
			defer close(done)
			_, _ = box.File(ctx, at, sandbox.FileRequest{Manage: &sandbox.FileManage{Verb: wire.Watch, Path: "/tmp", Recursive: true}, Out: lines})
		}()
		defer func() { <-done }()
		defer cancel()
		sees := func(want string) {
			var seen string
			f.eventually("the watch has "+want, func() bool {
				seen = ""
				for line := range strings.Lines(lines.String()) {
					var e sandbox.FileEvent
					if json.Unmarshal([]byte(line), &e) == nil {
						seen += fmt.Sprintf("%s %s;", e.Change, e.Name)
					}
				}
				return strings.HasSuffix(seen, want)
			})
			if strings.Contains(seen, ".cordon-") {
				f.Errorf("it tells of a staging file: %s", seen)
			}
		}
		sees("watching ;")
		f.ok("mkdir -p /tmp/a/b")
		sees("created a;created a/b;")
		for _, want := range []string{"created a/b/f;written a/b/f;", "written a/b/f;written a/b/f;"} {
			upload := &sandbox.FileUpload{Path: "/tmp/a/b/f", Staging: ".cordon-0123456789abcdef"}
			_, err := box.File(ctx, at, sandbox.FileRequest{Upload: upload, In: strings.NewReader("x")})
			f.must(err)
			sees(want)
		}
		f.ok("mv /tmp/a/b/f /tmp/g")
		sees("renamed a/b/f;created g;")
		f.ok("rm /tmp/g")
		sees("removed g;")
	}},
}
