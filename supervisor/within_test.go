package supervisor

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

func TestWithinRefusesAlikeWhateverIsOutside(t *testing.T) {
	share, outside := project(t, map[string]string{"p/f": "f\n"}), project(t, map[string]string{"d/f": "DUMMY"})
	must(t, errors.Join(os.Symlink(outside, share+"/out"), os.Symlink("p", share+"/in")))
	within := []string{share, share + "/out"}
	s := open(t, SessionOptions{Workspace: share + "/in", Shares: within, Mounts: []vfs.Folder{{Host: share + "/p/f", Guest: "/f"}}})
	expect(t, sh(t, s, "cat f /f"), OK, "f\nf\n")
	for _, name := range []string{"/d", "/none", "/d/f", "/d/f/below"} {
		for _, path := range []string{outside + name, share + "/out" + name} {
			for _, o := range []SessionOptions{{Workspace: path, Shares: within}, {Mounts: []vfs.Folder{{Host: path}}, Shares: within}} {
				_, err := s.sup.NewSession(t.Context(), o)
				if wantIs(t, err, ErrNotShared); !strings.HasSuffix(err.Error(), path+`": `+ErrNotShared.Error()) {
					t.Errorf("got %v", err)
				}
			}
		}
	}
	_, err := s.sup.NewSession(t.Context(), SessionOptions{Workspace: share, Shares: []string{}})
	wantIs(t, err, ErrNotShared)
	_, err = s.Fork(t.Context(), "", SessionOptions{Shares: []string{outside}})
	wantIs(t, err, ErrNotShared)
}

func TestWithinFollowsNoLinkThatComesLater(t *testing.T) {
	share, outside := project(t, map[string]string{"a/p/f": "f\n"}), project(t, map[string]string{"p/f": "DUMMY"})
	o := SessionOptions{Workspace: share + "/a/p", Shares: []string{share}, Keep: true}
	s := open(t, o)
	must(t, errors.Join(os.Rename(share+"/a", share+"/b"), os.Symlink(outside, share+"/a"), s.placed.box.Close()))
	expect(t, sh(t, s, "cat f"), Error, "symbolic links")
	_, err := s.Fork(t.Context(), "", o)
	wantIs(t, err, ErrNotShared)
	must(t, s.Suspend())
	_, err = s.sup.Reopen(t.Context(), s.ID(), o)
	must(t, s.sup.Discard(s.ID()))
	wantIs(t, err, ErrNotShared)
}

func TestWithinLeavesOutARepositoryOutside(t *testing.T) {
	repo, linked := repository(t), project(t, nil)
	must(t, exec.Command("git", "-C", repo, "worktree", "add", "-q", "--detach", linked).Run())
	for _, dir := range []string{repo + "/d", linked} {
		s := open(t, SessionOptions{Workspace: dir, Shares: []string{dir}})
		expect(t, sh(t, s, "test ! -e "+repo+"/.git -a ! -e "+repo+"/a"), OK, "inside the shared folders")
		if !s.WritesWithin([]string{dir}) {
			t.Errorf("%s writes outside itself", dir)
		}
		s = open(t, SessionOptions{Workspace: dir, Shares: []string{dir, repo}})
		expect(t, sh(t, s, "git log --format=%s"), OK, "base")
		if s.WritesWithin([]string{dir}) || !s.WritesWithin([]string{dir, repo}) {
			t.Errorf("the git folder of %s does not count", dir)
		}
	}
}

func TestWithinAnchorsPathRules(t *testing.T) {
	share := project(t, map[string]string{"secrets/d/k": "DUMMY", "p/.env": "DUMMY", "p/lock": "", "p/f": "seen"})
	o := SessionOptions{Shares: []string{share}}
	o.PolicyFile = save(t, "", "rules: [{deny: Read(secrets/**)}, {deny: Read(p/.env)}, {deny: Edit(p/lock)}]")
	o.Mounts = []vfs.Folder{
		{Host: share, Guest: "/m/all"}, {Host: share + "/secrets/d", Guest: "/m/d"}, {Host: share + "/p/.env", Guest: "/m/env"}, {Host: share + "/p", Guest: "/m/p"},
	}
	for _, dir := range []string{"/secrets", "/secrets/d", "/p"} {
		o.Workspace = share + dir
		expect(t, sh(t, open(t, o), "! grep -rs DUMMY . /m && ! touch /m/p/lock 2>/dev/null && cat /m/p/f"), OK, "seen")
	}
	o = SessionOptions{Workspace: share, Shares: o.Shares, PolicyFile: save(t, "", "only: [p]")}
	s := open(t, o)
	o.Workspace = share + "/secrets"
	_, err := s.sup.NewSession(t.Context(), o)
	wantIs(t, err, ErrNotShared)
}
