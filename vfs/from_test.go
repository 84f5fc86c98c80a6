package vfs_test

import (
	"os"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

// scoped opens a workspace from f's.
func (f *fixture) scoped(rules vfs.Rules) *fixture {
	f.t.Helper()
	child := &fixture{t: f.t, top: f.top}
	child.opts = vfs.Options{Dir: tempDir(f.t), Source: f.opts.Source, Journal: f.opts.Journal, From: f.Workspace, Rules: rules}
	return child.open(vfs.Live)
}

func TestFromOutlivesItsParent(t *testing.T) {
	for name, mode := range map[string]vfs.Mode{"live": vfs.Live, "snapshot": vfs.Snapshot, "empty": vfs.Empty} {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, "mkdir d ../data; echo host | tee f gone d/old")
			f.opts.Mounts = []vfs.Folder{{Host: f.top + "/data", Guest: "/data"}}
			f.open(mode).sandbox("rm -rf gone d; mkdir d; echo parent | tee f d/new /data/x; ln f twin; ln -s /etc link; mkfifo pipe; chmod 500 d")
			patch := f.patch()
			child := f.scoped(vfs.Rules{})
			if got := child.patch(); got != patch {
				t.Fatalf("got\n%s\nwant\n%s", got, patch)
			}
			child.sandbox("echo child >> twin")
			f.wantOutput("cat f", "parent")
			must(t, f.Close())
			must(t, vfs.RemoveAll(f.opts.Dir))
			child.wantOutput("cat f /data/x; ls . d", "parent", "child", "parent", ".:", "d", "f", "link", "twin", "d:", "new")
			if mode != vfs.Empty {
				child.apply()
				f.wantOnHost("cat f; ls d", "parent", "child", "new")
			}
			child.opts.Dir = tempDir(t)
			_, err := vfs.Open(child.opts)
			wantError(t, err, os.ErrClosed.Error())
		})
	}
}

func TestFromLeavesHiddenFilesOut(t *testing.T) {
	f := prepare(t, "mkdir a b; echo host | tee a/.env b/.env real; ln -s real .env").open(vfs.Live)
	f.sandbox("rm -r b; mkdir b; echo DUMMY | tee a/.env b/.env real; touch ok")
	child := f.scoped(hide("**/.env"))
	wantList(t, "copies", strings.Fields(shell(t, child.opts.Dir, "grep -rl DUMMY . || true")))
	child.wantChanges("added ok")
	must(t, child.Restrict(vfs.Rules{}))
	child.wantChanges("added ok")
}

func TestFromJudgesConflictsAlike(t *testing.T) {
	for name, mode := range bothBases {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, "touch early applied").open(mode)
			f.sandbox("echo parent | tee applied new")
			f.apply()
			f.host("echo host | tee early applied")
			child := f.scoped(vfs.Rules{})
			child.sandbox("rm new")
			wantList(t, "applied", lines(child.apply().Changes), "deleted new")
			child.sandbox("echo child > early")
			child.wantConflict("early")
		})
	}
}

func TestFromWriteThrough(t *testing.T) {
	f := prepare(t, "mkdir src; touch other").open(vfs.Through)
	child := f.scoped(only("src"))
	wantList(t, "sealed", child.Layers()[0].Sealed, "other")
	child.sandbox("echo child > src/f")
	f.wantOnHost("cat src/f", "child")
}

func TestFromWhileTheSandboxWrites(t *testing.T) {
	f := prepare(t, "").open(vfs.Live)
	needNamespaces(t)
	stop := tempDir(t)
	done := make(chan error)
	go func() {
		_, err := job{
			Layers: append(f.Layers(), vfs.Layer{Access: vfs.Scratch, Source: stop, Mounts: []vfs.Mount{{At: "/stop"}}}), Stage: f.top + "/stage", Dir: vfs.Root,
			Script: "until [ -e /stop/now ]; do mkdir d; echo x > d/f; touch /stop/begun; rm -r d; ln -s /etc d; rm d; done",
		}.run()
		done <- err
	}()
	shell(t, stop, "timeout 600 sh -c 'until [ -e begun ]; do sleep 0.01; done'")
	for range 50 {
		changes, err := f.scoped(vfs.Rules{}).Changes()
		must(t, err)
		if len(changes) > 1 {
			t.Errorf("copied %q", lines(changes))
		}
	}
	shell(t, stop, "touch now")
	must(t, <-done)
}

func TestFromKeepsDeletionsOutOfSight(t *testing.T) {
	f := prepare(t, "mkdir d; touch d/gone").open(vfs.Live)
	f.sandbox("rm d/gone; touch d/new")
	child := f.scoped(vfs.Rules{})
	f.host("rm -r d")
	child.wantOutput("ls d; rm -r d", "new")
}
