package main

import (
	"bufio"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// sleeper starts a cordon that has changed its workspace and now waits. marker
// is in the command line of each of its processes.
func (u *user) sleeper(flags, marker string) *exec.Cmd {
	u.Helper()
	cmd := u.command(`exec "$CORDON" run ` + flags + ` -c 'touch stray; rm -f f; (exec -a ` + marker + ` sleep 300) & echo ready; wait'`)
	out, err := cmd.StdoutPipe()
	u.must(err)
	u.must(cmd.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	u.must(err)
	return cmd
}

// states returns ps's letter for each process with marker in its command line.
func states(marker string) (letters string) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if line, _ := os.ReadFile(dir + "/cmdline"); strings.Contains(string(line), marker) {
			stat, _ := os.ReadFile(dir + "/stat")
			if _, state, ok := strings.Cut(string(stat), ") "); ok {
				letters += state[:1]
			}
		}
	}
	return letters
}

func running(marker string) bool { return states(marker) != "" }

func TestSuspendingStopsTheWorkloadToo(t *testing.T) {
	u, marker := newUser(t), rand.Text()
	cmd := u.sleeper("", marker)
	u.must(cmd.Process.Signal(syscall.SIGTSTP))
	u.eventually("Cordon, the shell and sleep have stopped", func() bool { return states(marker) == "TTT" })
	u.must(cmd.Process.Signal(syscall.SIGCONT))
	u.eventually("they run again", func() bool { return states(marker) == "SSS" })
	u.must(cmd.Process.Signal(syscall.SIGTERM))
	_ = cmd.Wait()
}

func TestAnInterruptedRunLeavesNothing(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		u, marker := newUser(t), rand.Text()
		u.ok("git init -q; touch f; git add f; git commit -qm first")
		cmd := u.sleeper("--apply", marker)
		cgroups := strings.Fields(u.ok("cat ~/.local/state/cordon/sessions/*/cgroups || true"))
		if held := strings.Contains(u.ok("cordon doctor"), "held by cgroup"); !running(marker) || held != (len(cgroups) > 0) {
			t.Fatalf("nothing to observe; the cgroups are %q", cgroups)
		}
		u.must(cmd.Process.Signal(sig))
		if _ = cmd.Wait(); sig != syscall.SIGKILL && cmd.ProcessState.ExitCode() != 128+int(sig) {
			t.Errorf("%v: %v", sig, cmd.ProcessState)
		}
		u.eventually("the processes are gone", func() bool { return !running(marker) })
		for _, dir := range cgroups {
			u.eventually(dir+" is gone", func() bool { _, err := os.Stat(dir); return os.IsNotExist(err) })
		}
		u.prints("git status --porcelain --ignored; ! grep "+u.home+" /proc/self/mountinfo", "")
	}
}

func TestTheNextStartSweeps(t *testing.T) {
	u, liveMarker := newUser(t), rand.Text()
	live := u.sleeper("", liveMarker)
	var killed []*exec.Cmd
	for range 3 {
		killed = append(killed, u.sleeper("", rand.Text()))
	}
	for _, cmd := range killed {
		u.must(cmd.Process.Kill())
		_ = cmd.Wait()
	}
	u.prints("cd ~/.local/state/cordon/sessions; mkdir not-ours; ls | wc -l", "5\n")
	u.eventually("the leftovers are gone", func() bool {
		return u.ok("cordon run true; ls ~/.local/state/cordon/sessions | wc -l") == "2\n"
	})
	u.ok("[ -d ~/.local/state/cordon/sessions/not-ours ]; ls ~/.local/state/cordon/sessions/*/*/upper/stray")
	if !running(liveMarker) {
		t.Error("the live session was ended")
	}
	u.must(live.Process.Signal(syscall.SIGTERM))
	_ = live.Wait()
}

func TestRestrictedUserNamespaces(t *testing.T) {
	u := newUser(t)
	// The setting belongs to the namespace that unshare makes.
	const off = `unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$CORDON" "$@"' - `
	r := u.sh(off + "run touch ran")
	if r.status != 125 || strings.Count(r.stderr, "\n") != 1 || !strings.Contains(r.stderr, "sysctl -w user.max_user_namespaces=") {
		t.Errorf("got %+v", r)
	}
	if r := u.sh(off + "doctor"); r.status != 1 || !strings.Contains(r.stdout, "user.max_user_namespaces is 0") {
		t.Errorf("got %+v", r)
	}
	// A sandbox refuses namespaces, as a default container does.
	u.fails(`cordon run --mount `+bin+`:/inner /inner/cordon run --write-through touch ran`, 125, "user namespaces")
	u.prints("ls", "")
}

// withMount runs a script where a tmpfs holding the file f is mounted at dir.
func withMount(dir, script string) string {
	return mayMount("mkdir -p " + dir + "; mount -t tmpfs -o mode=755 none " + dir + "; echo mounted > " + dir + "/f; " + script)
}

// mayMount runs a script, which has no single quotes, in a mount namespace of its own.
func mayMount(script string) string {
	become := "unshare -Urm"
	if os.Geteuid() == 0 {
		become = "unshare -m"
	}
	return "export -f cordon; " + become + " bash -ec '" + script + "'"
}

// In a container, home is on an overlay, which root cannot id-map.
func TestHomeOnAnOverlay(t *testing.T) {
	u := newUser(t)
	u.write(map[string]string{"../a/.pyenv/bin/tool": "#!/bin/sh\necho tool", "../a/.cache/pip/f": "", "../b/project/f": "file\n"})
	const enter = `mkdir -p ~/m; mount -t overlay -o userxattr,lowerdir=$HOME/a:$HOME/b none ~/m
		export CORDON_HOME=~/state HOME=~/m; PATH=~/.pyenv/bin:$PATH; `
	u.prints(mayMount(enter+`cordon run -c "tool; mkdir -p ~/.cache/pip; touch ~/.cache/pip/g"`), "tool\n")
	u.prints(mayMount(enter+`cd ~/project; cordon run cat f 2> ~/../why || { grep -q -e --snapshot ~/../why; cordon run --snapshot cat f; }`), "file\n")
}

func TestAMountBelowTheWorkspace(t *testing.T) {
	u := newUser(t)
	u.prints(withMount("below", "cordon run cat below/f"), "mounted\n")
	u.ok("mkdir many; cd many; seq 3000 | xargs touch")
	u.fails(withMount("below", "cordon run cat below/f"), 125, "--snapshot")
	u.prints(withMount("below", "cordon run --snapshot cat below/f"), "mounted\n")
}

func TestAMountBelowTheImage(t *testing.T) {
	u := newUser(t)
	u.ok(`mkdir -p ~/.pyenv/bin ~/.cache/pip; printf '#!/bin/sh\necho tool' > ~/.pyenv/bin/tool; chmod +x ~/.pyenv/bin/tool`)
	u.prints(withMount("~/remote", `PATH=~/.pyenv/bin:$PATH cordon run -c "tool; touch ~/.cache/pip/f; ls ~"`), "tool\nproject\n")
	// Containers mount files over /etc, and WSL folders below /usr.
	u.prints(withMount("/usr/local/src", `mount --bind /usr/local/src/f /etc/hosts; cordon run -c "cat /usr/local/src/f; grep -c cordon /etc/hosts; ! ls /etc/shadow 2>&-"`),
		"mounted\n1\n")
}

func TestAFileOfAnotherOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		return // Only root can make one.
	}
	u := newUser(t)
	u.ok("echo a > f; chmod 666 f; chown 100000:100000 f")
	u.fails("cordon run -c 'echo b >> f'", 1, "")
	u.prints("cordon run --snapshot --apply -c 'echo b >> f'; cat f; stat -c %u f", "a\nb\n100000\n")
}

func TestGitLayouts(t *testing.T) {
	u := newUser(t)
	u.ok(`git init -q; mkdir sub; touch top sub/f; git add .; git commit -qm first; echo DUMMY > .env
		git worktree add -q ../linked; git clone -q --shared . ../borrower; git clone -q --separate-git-dir ../apart.git . ../apart
		git init -q ../super; cd ../super; git -c protocol.file.allow=always submodule -q add ../project module; git commit -qm super`)
	for _, dir := range []string{"../linked", "../borrower", "../apart", "../super/module", "sub"} {
		u.prints("cd "+dir+`; cordon run --apply -c 'git status --porcelain; echo x > new; git add new; git commit -qm inside'
			git log -1 --format=%s; git status --porcelain -uno; git fsck --no-dangling`, "inside\n")
	}
	u.fails("cd sub; cordon run -c 'cat ../top && cat ../.env'", 1, ".env: No such file")
}
