package wasm

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

func TestChangesReachBashAndApply(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.onHost("mkdir -p d/e old ro; echo host | tee a b c d/e/f old/f ro/f > /dev/null; chmod 755 a; chmod 555 ro")
		f.prints("add a more; rm b; mv c moved; mv d dd; rm old/f; rmdir old; mkdir old; put old/g new; put ro/f mine; put ro/g no; symlink a link; ln moved twin", "EACCES")
		f.prints("put /tmp/t tmp; put /home/sandbox/h home; date dd/e/f 1000; ls .; ls old", "a dd/ link moved old/ ro/ twin g")
		f.hostPrints("cat a b c ro/f", "host\nhost\nhost\nhost\n")
		f.bash("cat link dd/e/f /tmp/t ~/h ro/f; stat -c %a a ro; stat -c %Y dd/e/f; ls old; [ $(stat -c %h twin) = 2 ]; echo bash | tee -a a old/g /tmp/t > dd/e/new",
			"host\nmore\nhost\ntmp\nhome\nmine\n755\n555\n1000\ng\n")
		f.prints("cat old/g; cat /tmp/t; cat dd/e/new; put ro/f host", "new bash tmp bash bash")
		_, err := f.workspace.Apply(vfs.ApplyOptions{})
		f.must(err)
		f.hostPrints("find . ! -type d | sort | xargs; cat a", "./a ./dd/e/f ./dd/e/new ./link ./moved ./old/g ./ro/f ./twin\nhost\nmore\nbash\n")
	})
}

func TestApplyNoticesThatTheHostDeletedAChangedFile(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.onHost("echo host > f")
		f.prints("add f more", "")
		f.changed("modified f")
		f.onHost("rm f")
		if _, err := f.workspace.Apply(vfs.ApplyOptions{}); err == nil || !strings.Contains(err.Error(), "f") {
			f.Errorf("apply gave %v, want a conflict", err)
		}
	})
}

func TestPaths(t *testing.T) {
	bothWays(t, func(f *fixture) {
		data := f.TempDir()
		f.onHost("mkdir -p sub/tmp many; echo top > top; echo sub > sub/f; echo near > sub/tmp/f; touch many/{1..700}; echo data > " + data + "/f")
		f.options.Mounts = []vfs.Folder{{Host: data, Guest: "/data"}, {Host: data + "/f", Guest: "/workspace/in/file"}}
		cmd := f.tool("env PWD; cat f; cat ./tmp/f; cat ../top; cat /workspace/top; cat " + f.host + "/top; cat /data/f; put /data/f x; cat /data/f; cat ../in/file; " +
			"put ../in/file x; mv f /tmp/f; put /dev/null x; cat f/; cat missing/../f")
		cmd.Dir = "/workspace/sub/gone/too"
		f.gives(cmd, "/workspace/sub sub near top top top data x data EROFS EXDEV ENOTDIR ENOENT")
		f.gives(sandbox.Command{Place: sandbox.Place{Dir: "/workspace/sub"}, Args: []string{"go", "files"}, Module: &sandbox.Module{Path: goTool(f)}},
			"/workspace/sub 1ab45 true 700")
		f.bash("cat sub/tmp/deep/f /tmp/go*; [ ! -e many ]", "top\n01ab45")
	})
}

func TestAModuleInTheWorkspace(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.onHost("mkdir bin; cp " + cTool(f) + " bin/tool.wasm; ln -s bin/tool.wasm link")
		for _, name := range []string{"bin/tool.wasm", "./link", "/workspace/bin/../link"} {
			f.gives(sandbox.Command{Args: []string{name, "say hello"}}, "hello")
		}
		f.fails(sandbox.Command{Args: []string{cTool(f), "say hello"}}, notFound, "not found")
	})
}

func TestAModulesOwnFolders(t *testing.T) {
	f, lib := newFixture(t), t.TempDir()
	f.onHost("echo workspace > f; cd " + lib + "; mkdir lib; echo library | tee lib/f lib/secret")
	f.spec.Hidden = []string{lib + "/lib/secret"}
	for at, prefix := range map[string]string{"/usr/local": "/usr/local", "/": ""} {
		cmd := f.tool(strings.ReplaceAll("cat @/lib/f; put @/lib/f x; rm @/lib/f; cat @/lib/secret; cat f", "@", prefix))
		cmd.Module.Folders = map[string]string{at: lib}
		f.gives(cmd, "library EROFS EROFS ENOENT workspace")
	}
	f.prints("cat /usr/local/lib/f", "ENOENT")
	cmd := f.tool("cat /p/self/environ; cat /p/version")
	cmd.Module.Folders = map[string]string{"/p": "/proc"}
	f.gives(cmd, "ENXIO ENXIO")
	cmd.Module.Folders["/p"] = lib + "/missing"
	f.fails(cmd, notRunnable, "missing")
}

func TestNoWayOut(t *testing.T) {
	for name, mode := range map[string]vfs.Mode{"copy-on-write": vfs.Options{}.Mode, "write-through": vfs.Through} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(f *fixture) {
				outside := f.TempDir()
				up := strings.Repeat("../", 12) + outside[1:]
				f.options.Mode = mode
				f.onHost("echo DUMMY > " + outside + "/f; echo inside > f; ln -s " + outside + " abs; ln -s " + up + " rel; ln -s " + outside + "/new dangling;" +
					"ln -s /workspace/f good; ln -s loop loop; ln -s /proc/self/root proc; mkfifo fifo; python3 -c 'import socket; socket.socket(1).bind(\"socket\")'")
				for _, dir := range []string{"abs", "rel", up, "proc" + outside, "own"} {
					f.prints(strings.ReplaceAll("symlink "+up+" own; cat @/f; ls @; size @/f; rm @/f; ln @/f twin; mv @/f got; date @/f 1; put @/new x; mkdir @/new; mv f @/new; rm own", "@", dir),
						strings.Repeat("ENOENT ", 10))
				}
				f.prints("cat good; put dangling x; cat loop; cat fifo; put fifo x; cat socket; cat "+strings.Repeat("a/", 2100), "inside ENOENT ELOOP ENXIO ENXIO ENXIO ENAMETOOLONG")
				f.hostPrints("cd "+outside+"; ls; cat f", "f\nDUMMY\n")
			})
		})
	}
}

func TestALinkSwappedInIsNotFollowed(t *testing.T) {
	f, outside := newFixture(t), t.TempDir()
	f.onHost("echo DUMMY > " + outside + "/f; mkdir d; echo inside > d/f; ln -s " + outside + " link")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var swapping buffer
	shell, ended := f.linuxBox(), make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = shell.Exec(ctx, sandbox.Command{Place: sandbox.Place{Dir: vfs.Root}, Stdout: &swapping, Script: `cp -r d e; echo go; python3 -c '
import ctypes
while True: ctypes.CDLL(None).renameat2(-100, b"e", -100, b"link", 2)'`})
	}()
	f.await(&swapping, "go")
	// Both sides of the race must have been seen, many times.
	for inside, refused := 0, 0; inside < 300 || refused < 300; {
		got, _ := f.exec(f.tool(strings.Repeat("cat e/f; put e/new x; ", 200) + "say done"))
		if inside, refused = inside+strings.Count(got, "inside"), refused+strings.Count(got, "ENOENT"); strings.Contains(got, "DUMMY") {
			t.Fatal("the module read a file outside")
		}
		select {
		case <-ended:
			t.Fatalf("the swapping ended: %s", &swapping)
		default:
		}
	}
	cancel()
	<-ended
	f.hostPrints("ls "+outside, "f\n")
}

func TestRules(t *testing.T) {
	const files = "mkdir -p a/b c; echo DUMMY | tee a/.env c/real; echo kept | tee a/b/x.lock a/b/free; ln -s real c/.env; ln a/.env twin"
	rules := vfs.Rules{Hidden: []string{"**/.env"}, ReadOnly: []string{"**/*.lock"}}
	locks := func(f *fixture) {
		f.prints("add a/b/x.lock x; truncate a/b/x.lock 0; date a/b/x.lock 1; add "+f.host+"/a/b/x.lock x; rm a/b/x.lock; mv a/b/x.lock x; mv a/b/free a/b/x.lock; "+
			"mv a/b b; mv a z; ln a/b/x.lock x; symlink a/b/x.lock via; add via x; mv a/b/free c/free; cat via",
			"EROFS EROFS EROFS EROFS EBUSY EBUSY EBUSY EBUSY EBUSY EXDEV EROFS kept")
	}
	t.Run("copy-on-write", func(t *testing.T) {
		bothWays(t, func(f *fixture) {
			f.onHost(files)
			f.options.Rules = rules
			f.prints("cat a/.env; cat c/real; cat twin; ls a; ln a/.env hard; mv a/.env got; mv c d; ls d; mkdir c", "ENOENT ENOENT ENOENT b/ ENOENT ENOENT")
			locks(f)
			f.bash("! grep -r DUMMY .", "")
		})
	})
	t.Run("write-through", func(t *testing.T) {
		bothWays(t, func(f *fixture) {
			f.onHost(files)
			f.options.Rules, f.options.Mode = rules, vfs.Through
			f.prints("cat a/.env; cat c/.env; cat c/real; cat twin; size a/.env; put a/.env x; rm a/.env; mv a/.env got; ln a/.env hard; mv c d",
				"EACCES EACCES EACCES EACCES 0 EACCES EBUSY EBUSY EXDEV EBUSY")
			locks(f)
			f.hostPrints("cat a/.env c/free; [ -O c/free ]", "DUMMY\nkept\n")
		})
	})
	t.Run("changed during a session", func(t *testing.T) {
		bothWays(t, func(f *fixture) {
			f.prints("put .env DUMMY; put f mine", "")
			f.stop()
			f.must(f.workspace.Restrict(vfs.Rules{Hidden: rules.Hidden, Frozen: true}))
			f.prints("cat .env; cat f; put f x; put g x; mkdir d; rm f; mv f g; symlink f g; put /tmp/f fine; cat /tmp/f", "EACCES mine EROFS EROFS EROFS EROFS EROFS EROFS fine")
		})
	})
}

func TestARepositoryKeepsItsGuards(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.onHost("git init -q; echo x > f")
		f.options.Mode = vfs.Through
		f.prints("put .git/hooks/pre-commit x; add .git/config x; mv .git moved; put f y", "EROFS EROFS EBUSY")
	})
}

func TestModesHold(t *testing.T) {
	bothWays(t, func(f *fixture) {
		f.onHost("mkdir shut; echo x | tee shut/f unreadable kept program; chmod 0 shut unreadable; chmod 444 kept; chmod 6755 program")
		f.prints("cat shut/f; cat unreadable; add kept y; cat kept; add program y", "EACCES EACCES EACCES x")
		f.bash("stat -c %a program", "755\n")
		if os.Geteuid() != 0 {
			return
		}
		// Root's modules have the rights of the workspace's owner.
		g := newFixture(f.T)
		g.beside, g.options.Mode = f.beside, vfs.Through
		g.onHost("echo x | tee roots owners; chmod 660 roots owners; chown 4321:4321 . owners")
		g.prints("cat roots; cat owners; put new x", "EACCES x")
		g.hostPrints("stat -c %u:%g new", "4321:4321\n")
	})
}

func TestBesideAVM(t *testing.T) {
	f := newFixture(t)
	f.useVM()
	f.onHost("echo host > f")
	// /tmp is the test, as the machine caches it for minutes.
	f.bash("cd /tmp; mkdir d; echo old | tee f gone d/f > /dev/null; [ ! -e new ]; [ ! -e d/g ]; [ ! -e /workspace/new ]; ls . d > /dev/null; cat f /workspace/f", "old\nhost\n")
	f.prints("cat /tmp/f; put /tmp/f longer; put /tmp/new new; rm /tmp/gone; mv /tmp/d /tmp/e; mkdir /tmp/d; put /tmp/d/g g; put f module; put new new", "old")
	f.bash("cat f new; cd /tmp; stat -c %s f; cat f new d/g e/f; [ ! -e gone ]; [ ! -e d/f ]; echo [d-n]* d/*", "module\nnew\n7\nlonger\nnew\ng\nold\nd e f new d/g\n")
	f.changed("modified f", "added new")
}
