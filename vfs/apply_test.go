package vfs_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/vfs"
)

func TestConflicts(t *testing.T) {
	const setup = "mkdir -p d/sub other; for f in f g d/f d/sub/f; do echo $f >$f; done; echo other >other/f; ln -s f link"
	for name, c := range map[string]struct {
		sandbox, host string
		want          []string
	}{
		"both edit":                 {"sed -i s/f/x/ f; rm g; touch h", "echo y >f", []string{"f"}},
		"edit hiding its mtime":     {"echo x >f", "cp -p f t; echo y >f; touch -r t f", []string{"f"}},
		"both create":               {"echo x >n", "echo y >n", []string{"n"}},
		"file against folder":       {"echo x >n", "mkdir n", []string{"n"}},
		"deleted and edited":        {"rm f", "echo y >f", []string{"f"}},
		"edited and deleted":        {"echo x >>f; rm g", "rm f", []string{"f"}},
		"edited, folder deleted":    {"echo x >>d/sub/f", "rm -r d", []string{"d/sub/f"}},
		"added in a deleted folder": {"rm -r d", "touch d/sub/n", []string{"d/sub/n"}},
		"added in a redone folder":  {"rm -r d; mkdir d", "touch d/n", []string{"d/n"}},
		"folder in a deleted one":   {"rm -r d", "mkdir d/n", []string{"d/n"}},
		"folder became a link":      {"touch d/n", "rm -r d; ln -s other d", []string{"d"}},
		"folder swapped":            {"echo x >d/f", "mv d old; mv other d", []string{"d/f"}},
		"link retargeted":           {"ln -sf g link", "ln -sf d link", []string{"link"}},

		"unrelated new file":   {"echo x >>f; touch n d/n; rm g", "touch m d/m", nil},
		"unrelated deletion":   {"touch n", "rm g", nil},
		"same result":          {"echo x >f; rm g; echo n >n", "echo x >f; rm g; echo n >n", nil},
		"both make a folder":   {"mkdir n; touch n/a", "mkdir n; touch n/b", nil},
		"renamed":              {"mv f n", "touch m", nil},
		"renamed, then edited": {"mv f n; echo x >>n", "touch m", nil},
		"chmod of the folder":  {"echo x >d/f", "chmod 700 d", nil},
	} {
		for base, mode := range bothBases {
			t.Run(name+"/"+base, func(t *testing.T) {
				f := prepare(t, setup).open(mode)
				f.sandbox(c.sandbox)
				f.host(c.host)
				if c.want != nil {
					f.wantConflict(c.want...)
					return
				}
				f.apply()
				both := prepare(t, setup+"; set +e;"+c.sandbox+";"+c.host+"; true")
				wantTree(t, describe(t, f.opts.Source), describe(t, both.opts.Source))
			})
		}
	}
}

func TestConflictWhenTheHostDeletesARewrittenFile(t *testing.T) {
	rewrite := func(f *fixture) *fixture {
		f.sandbox("sed -i s/a/b/ f")
		return f
	}
	seen := rewrite(prepare(t, "echo a >f").open(vfs.Live))
	seen.wantChanges("modified f")
	for _, f := range []*fixture{
		seen,
		rewrite(prepare(t, "echo a >f").open(vfs.Snapshot)),
		rewrite(prepare(t, "echo a >f;"+commitAll).open(vfs.Live)),
	} {
		f.host("rm f")
		f.wantConflict("f")
	}
}

func TestConflictsStartExactlyWithTheSession(t *testing.T) { checkTheStart(t) }

// On ramfs, as everywhere before Linux 6.13, timestamps move only once a tick.
func TestConflictsStartExactlyOnACoarseClock(t *testing.T) {
	if rerunWithOwnMounts(t) {
		return
	}
	dir := tempDir(t)
	must(t, unix.Mount("test", dir, "ramfs", 0, ""))
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	t.Setenv("TMPDIR", dir)
	checkTheStart(t)
}

func checkTheStart(t *testing.T) {
	for range 30 {
		f := prepare(t, "touch before after")
		must(t, os.WriteFile(f.opts.Source+"/before", []byte("host"), 0o644))
		f.open(vfs.Live)
		must(t, os.WriteFile(f.opts.Source+"/after", []byte("host"), 0o644))
		shell(t, f.Layers()[0].Upper(), "echo x >before; echo x >after")
		f.wantConflict("after")
	}
}

func TestSnapshotKeepsHostEditsToFilesOnlyTouched(t *testing.T) {
	f := prepare(t, "echo a >f; mkdir d; touch d/f").open(vfs.Snapshot)
	f.sandbox("touch f d/f")
	f.host("echo b >f; rm -r d")
	f.apply()
	f.host("grep -q b f; test ! -e d")
}

func TestApplyAgain(t *testing.T) {
	for name, mode := range bothBases {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, "echo a >f; echo a >g; echo a >h; ln h twin; touch gone").open(mode)
			f.sandbox("echo b >f; echo b >g; echo b >h; rm gone; mkdir d; touch d/n n")
			f.apply()
			f.host("echo host >g; echo back >gone")
			f.sandbox("echo c >f; echo c >twin")
			// A mounted overlay that has never seen these below leaves no whiteouts.
			shell(t, f.Layers()[0].Upper(), "rm -r d n")
			wantList(t, "applied", lines(f.apply().Changes), "deleted d/n", "modified f", "deleted n", "modified twin")
			wantList(t, "host", strings.Fields(f.host("ls; cat f g gone")), "f", "g", "gone", "h", "twin", "c", "host", "back")
			f.sandbox("echo d >g")
			f.wantConflict("g")
		})
	}
}

func TestApplyWritesSafely(t *testing.T) {
	f := prepare(t, "mkdir ../outside; echo keep >../outside/f; ln ../outside/f hard; ln -s ../outside/f soft; ln -s ../outside dir").open(vfs.Live)
	f.sandbox(`echo x >hard; rm soft dir; echo x >soft; mkdir dir empty; echo x >dir/f; mkfifo fifo
		echo x >suid; chmod 6755 suid; touch -d @1000000000 suid; truncate -s 1G sparse`)
	must(t, unix.Setxattr(f.Layers()[0].Upper()+"/suid", "user.note", []byte("x"), 0))
	f.apply()
	got := f.host("cat ../outside/f hard soft dir/f; ls -A . ../journal; stat -c %a:%Y suid; stat -c %s:%b sparse")
	wantList(t, "host", strings.Fields(got), "keep", "x", "x", "x",
		".:", "dir", "empty", "hard", "soft", "sparse", "suid", "../journal:", "755:1000000000", "1073741824:0")
	for _, attr := range []string{"user.note", "user.overlay.origin"} {
		if _, err := unix.Getxattr(f.opts.Source+"/suid", attr, nil); !errors.Is(err, unix.ENODATA) {
			t.Errorf("%s: %v", attr, err)
		}
	}
}

func TestApplyGivesFilesTheOwnerOfTheirPlace(t *testing.T) {
	f := prepare(t, "mkdir d; touch d/f")
	folder, file := f.host("stat -c %u:%g d"), f.host("stat -c %u:%g d/f")
	guest := folder
	if os.Geteuid() == 0 {
		folder, file, guest = "1001:1002", "1003:1004", "70000:70000"
		f.host("chown " + folder + " d; chown " + file + " d/f")
	}
	shell(t, f.open(vfs.Live).Layers()[0].Upper(), "mkdir -p d/new; echo x >d/f; touch d/new/f; ln -s f d/l; chown -hR "+guest+" d")
	f.apply()
	wantList(t, "owners", strings.Fields(f.host("stat -c %u:%g d/f d/new d/new/f d/l")), file, folder, folder, folder)
}

func TestApplyThatCannotStageChangesNothing(t *testing.T) {
	if rerunWithOwnMounts(t) {
		return
	}
	f := prepare(t, "")
	mountTmpfs(t, f.opts.Source, "size=1m")
	f.host("echo a >a; touch gone")
	before := describe(t, f.opts.Source)
	f.open(vfs.Live).sandbox("echo b >a; rm gone; mkdir d; touch d/f; head -c 400K /dev/urandom >z; ln z z2; ln z z3")
	_, err := f.Apply(vfs.ApplyOptions{})
	wantError(t, err, "nothing was applied", "no space")
	wantTree(t, describe(t, f.opts.Source), before)
	f.sandbox("rm z2 z3")
	wantList(t, "applied", lines(f.apply().Changes), "modified a", "added d/f", "deleted gone", "added z")
}

func TestApplyRefusesAReplacedWorkspace(t *testing.T) {
	f := prepare(t, "").open(vfs.Live)
	f.sandbox("touch f")
	shell(t, f.top, "mv src old; mkdir src")
	_, err := f.Apply(vfs.ApplyOptions{})
	wantError(t, err, "moved or replaced")
}
