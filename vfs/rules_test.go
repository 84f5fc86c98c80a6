package vfs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

func hide(globs ...string) vfs.Rules { return vfs.Rules{Hidden: globs} }
func lock(globs ...string) vfs.Rules { return vfs.Rules{ReadOnly: globs} }
func only(globs ...string) vfs.Rules { return vfs.Rules{Only: [][]string{globs}} }

func (f *fixture) under(rules vfs.Rules) *fixture {
	f.opts.Rules = rules
	return f
}

func (f *fixture) wantOutput(script string, want ...string) {
	f.t.Helper()
	wantList(f.t, script, strings.Fields(f.sandbox(script)), want...)
}

func (f *fixture) wantOnHost(script string, want ...string) {
	f.t.Helper()
	wantList(f.t, script, strings.Fields(f.host(script)), want...)
}

func (f *fixture) wantOneNote(part string) {
	f.t.Helper()
	if got := strings.Count(strings.Join(f.Notes(), "\n"), part); got != 1 {
		f.t.Fatalf("%d notes say %q, want one: %q", got, part, f.Notes())
	}
}

const listAll = "find . -mindepth 1 -printf '%P\\n' | sort"

func TestRulesHide(t *testing.T) {
	const files = "mkdir -p a/b c; touch .env a/.env a/b/k.pem a/x.go c/y"
	for name, c := range map[string]struct {
		setup string
		rules vfs.Rules
		want  string
	}{
		"anchored":             {files, hide(".env", "./c/"), "a a/.env a/b a/b/k.pem a/x.go"},
		"any depth":            {files, hide("**/{.env,*.pem}"), "a a/b a/x.go c c/y"},
		"a folder":             {files, hide("a/**", "absent/x"), ".env c c/y"},
		"sandbox path":         {files, hide("/workspace/a"), ".env c c/y"},
		"everything":           {files, hide("**"), ""},
		"a folder above":       {files, hide(".."), ""},
		"a link's target":      {"mkdir a; touch real ok; ln -s ../hop a/.env; ln -s real hop", hide("**/.env"), "a hop ok"},
		"a linked folder":      {"mkdir -p a real; touch real/key real/ok; ln -s ../real a/conf", hide("**/conf/key"), "a a/conf real real/ok"},
		"a link upwards":       {"mkdir a; touch ok; ln -s .. a/.env; ln -s .env .env", hide("**/.env"), "a ok"},
		"hard links":           {"mkdir a; touch .env ok; ln .env a/twin; ln ok a/ok", hide(".env"), "a a/ok ok"},
		"only a folder":        {files, only("a/b/**"), "a a/b a/b/k.pem"},
		"only a kind":          {files, only("**/*.go"), "a a/x.go"},
		"only what is to be":   {files, only("c/new/**"), "c"},
		"only nothing":         {files, only(), ""},
		"only, twice":          {files, vfs.Rules{Only: [][]string{{"a", "c"}, {"**/.env", "c"}}, Hidden: []string{"c/y"}}, "a a/.env c"},
		"only follows no link": {files + "; ln -s a l", only("l/**"), "l"},
	} {
		for base, mode := range bothBases {
			t.Run(name+"/"+base, func(t *testing.T) {
				f := prepare(t, c.setup).under(c.rules).open(mode)
				f.wantOutput(listAll, strings.Fields(c.want)...)
				f.wantChanges()
				must(t, f.Restrict(vfs.Rules{}))
				f.wantOutput(listAll, strings.Fields(f.host(listAll))...)
			})
		}
	}
}

func TestRulesReachEveryFolderShown(t *testing.T) {
	f := prepare(t, "mkdir sub ../data; echo DUMMY | tee .env ok real sub/.env sub/ok ../data/.env ../data/key ../data/ok ../one.pem; ln -s ../real sub/k.pem;"+commitAll)
	top := f.opts.Source
	f.opts.Source += "/sub"
	f.opts.Mounts = []vfs.Folder{{Host: f.top + "/data", Guest: "/data"}, {Host: f.top + "/one.pem", Guest: "/one"}}
	f.under(hide("**/.env", "**/*.pem", f.top+"/data/key")).open(vfs.Live)
	search := "grep -rl DUMMY /data /workspace " + top + " | sort; [ ! -e /one ]"
	f.wantOutput(search, "/data/ok", top+"/ok", top+"/sub/ok", "/workspace/ok")
	f.wantOutput("git status -s")
	child := f.scoped(only("ok"))
	child.wantOutput(search, top+"/sub/ok", "/workspace/ok")
	wantList(t, "held", child.apply().Held)
}

func TestHiddenFilesSurvive(t *testing.T) {
	for name, script := range map[string]string{
		"deleted":  "rm -r a",
		"moved":    "mv a z",
		"remade":   "rm -r a; mkdir -p a/b",
		"replaced": "rm -r a; touch a",
		"shadowed": "echo mine > a/b/.env; mkdir a/keys; echo mine > a/keys/k",
	} {
		for base, mode := range bothBases {
			for _, loosen := range []bool{false, true} {
				t.Run(fmt.Sprint(name, "/", base, "/", loosen), func(t *testing.T) {
					f := prepare(t, "mkdir -p a/b a/keys; echo DUMMY | tee a/b/.env a/keys/k a/keys/l; touch a/f")
					f.under(hide("**/.env", "a/keys")).open(mode).sandbox(script)
					if loosen {
						must(t, f.Restrict(hide("**/.env", "a/keys/*")))
						must(t, f.Restrict(vfs.Rules{}))
					}
					if patch := f.patch(); strings.Contains(patch, "DUMMY") || strings.Contains(patch, "mine") {
						t.Fatal(patch)
					}
					f.apply("a")
					f.wantOnHost("cat a/b/.env a/keys/k a/keys/l", "DUMMY", "DUMMY", "DUMMY")
				})
			}
		}
	}
}

func TestOnlyKeepsWhatItLeavesOut(t *testing.T) {
	f := prepare(t, "mkdir -p p/docs/empty; echo host > p/docs/readme; touch p/a.go").under(only("**/*.go")).open(vfs.Live)
	f.sandbox("mkdir p/docs; touch p/docs/new.go p/junk")
	f.wantChanges("added p/docs/new.go")
	wantList(t, "held", f.apply().Held, "p/junk")
	f.wantOnHost("ls p/docs", "empty", "new.go", "readme")

	f = prepare(t, "mkdir -p p/docs; echo host > p/docs/readme; touch p/a.go").under(only("**/*.go")).open(vfs.Live)
	f.sandbox("mkdir p/docs; touch p/docs/new.go")
	must(t, f.Restrict(only("**/*.go")))
	f.sandbox("rm -r p")
	must(t, f.Restrict(vfs.Rules{}))
	f.wantChanges("deleted p/a.go")
}

func TestNewFilesAtProtectedPathsStayInside(t *testing.T) {
	f := prepare(t, "mkdir d; touch d/x.lock").under(vfs.Rules{Hidden: []string{"**/.env", "keys"}, ReadOnly: []string{"**/*.lock", "ci/jobs/**"}}).open(vfs.Live)
	watcher, err := f.Watch([]string{"**"})
	must(t, err)
	f.sandbox("! touch d/x.lock; mkdir keys; echo DUMMY | tee .env keys/k new.lock; ln -s elsewhere ci; touch ok")
	var artifacts []string
	must(t, watcher.Each(func(path string, _ *os.File, _ int64) error {
		artifacts = append(artifacts, path)
		return nil
	}))
	wantList(t, "artifacts", artifacts, "ok")
	if patch := f.patch(); strings.Count(patch, "diff --git") != 1 || !strings.Contains(patch, "b/ok") {
		t.Fatal(patch)
	}
	wantList(t, "held", f.apply(".", ".env").Held, ".env", "ci", "keys", "new.lock")
	f.wantOnHost(listAll, "d", "d/x.lock", "ok")

	must(t, f.Restrict(vfs.Rules{}))
	f.wantChanges("added .env", "added ci", "added keys/k", "added new.lock")
}

func TestRestrictCoversEarlierWrites(t *testing.T) {
	f := prepare(t, "mkdir d; echo host | tee .env a.lock gone.lock d/old").open(vfs.Live)
	f.sandbox("echo DUMMY | tee .env a.lock new.lock d/new; rm gone.lock")
	must(t, f.Restrict(vfs.Rules{Hidden: []string{".env", "d"}, ReadOnly: []string{"*.lock"}}))
	f.wantOutput("cat .env; ls d; for f in a.lock new.lock; do touch $f 2> /dev/null || echo locked; done", "locked", "locked")
	wantList(t, "held", f.apply().Held, ".env", "a.lock", "d", "gone.lock", "new.lock")
	must(t, f.Restrict(vfs.Rules{Frozen: true}))
	f.wantOutput("cat .env d/*; touch x 2> /dev/null || echo frozen", "DUMMY", "DUMMY", "host", "frozen")
	wantList(t, "applied", lines(f.apply().Changes), "modified .env", "modified a.lock", "added d/new", "deleted gone.lock", "added new.lock")
}

func TestBadRulesLeaveTheOldOnes(t *testing.T) {
	f := prepare(t, "touch .env ok").under(hide(".env")).open(vfs.Live)
	wantError(t, f.Restrict(lock("[")), `"["`, "malformed")
	f.wantOutput("ls -A", "ok")
}

func TestAnchoredRuleHidesWhatTheHostMakesLater(t *testing.T) {
	f := prepare(t, "").under(hide(".env")).open(vfs.Live)
	f.host("touch .env ok")
	f.wantOutput("ls -A", "ok")
}

func TestFrozenCoversEveryLayer(t *testing.T) {
	for _, mode := range []vfs.Mode{vfs.Live, vfs.Empty, vfs.Snapshot, vfs.Through} {
		f := prepare(t, "mkdir sub ../data; touch sub/f;"+commitAll)
		f.opts.Source += "/sub"
		f.opts.Mounts = []vfs.Folder{{Host: f.top + "/data", Guest: "/data"}}
		f.under(vfs.Rules{Frozen: true}).open(mode)
		f.wantOutput("for d in /workspace /data " + f.top + "/src " + f.top + "/src/.git; do if touch $d/x 2> /dev/null; then echo $d; fi; done")
		must(t, f.Restrict(vfs.Rules{}))
		f.sandbox("touch /workspace/x /data/x")
	}
	f := prepare(t, "")
	f.opts.Mounts = []vfs.Folder{{Host: f.opts.Source, Guest: "/workspace/in/data"}}
	f.under(vfs.Rules{Frozen: true}).open(vfs.Empty).wantOutput(listAll, "in", "in/data")
}

func TestWriteThroughGuardsEveryName(t *testing.T) {
	f := prepare(t, "mkdir -p a/b; touch a/b/.env x.lock; ln x.lock twin")
	f.under(vfs.Rules{Hidden: []string{"**/.env", "absent"}, ReadOnly: []string{"*.lock"}}).open(vfs.Through)
	l := f.Layers()[0]
	wantList(t, "sealed", l.Sealed, "a/b/.env")
	wantList(t, "locked", l.Locked, "twin", "x.lock")
	wantList(t, "pinned", l.Pinned(), "a/b", "a")
	f.wantOneNote("--write-through")
	must(t, f.Track())
	f.host("echo x | tee a/b/.env new")
	f.wantChanges("added new")
}

func TestUnsearchableFoldersFailClosed(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	deep := strings.Repeat(strings.Repeat("n", 250)+"/", 16)
	f := prepare(t, "mkdir shut blind ok; touch shut/.env blind/.env; mkdir -p "+deep+"; chmod 100 shut; chmod 400 blind")
	f.under(hide("**/.env")).open(vfs.Live)
	wantList(t, "hidden", f.Layers()[0].Hidden, "blind", strings.TrimSuffix(deep, "/"), "shut")
	f.wantOneNote("could not be searched")
	must(t, f.Restrict(lock("shut/*.go")))
	wantList(t, "locked", f.Layers()[0].Locked, "shut")

	// An anchored rule looks nowhere else.
	must(t, f.Restrict(hide("ok/*.pem")))
	wantList(t, "hidden", f.Layers()[0].Hidden)
}

// fill makes count files called N.go in dir.
func fill(t tester, dir string, count int) {
	must(t, os.MkdirAll(dir, 0o755))
	for i := range count {
		must(t, os.WriteFile(fmt.Sprintf("%s/%d.go", dir, i), nil, 0o644))
	}
}

func TestManyReadOnlyFiles(t *testing.T) {
	f := prepare(t, "touch main.go readme")
	fill(t, f.opts.Source+"/p/q", 10_001)
	f.under(lock("**/*.go")).open(vfs.Live)
	wantList(t, "locked", f.Layers()[0].Locked, "main.go", "p")
	f.wantOneNote("read-only as a whole")

	f.host("touch p/q/readme")
	must(t, f.Restrict(lock("**/*.go")))
	f.wantOneNote("never applied")
	f.sandbox("echo x > main.go; rm p/q/1.go")
	wantList(t, "held", f.apply().Held, "main.go", "p/q/1.go")

	f.opts.Dir, f.opts.Mode = tempDir(t), vfs.Through
	_, err := vfs.Open(f.opts)
	wantError(t, err, "limit of 10000", "--write-through")
}

func TestTrackedHiddenFile(t *testing.T) {
	for name, setup := range map[string]string{
		"plain":     commitAll,
		"version 4": commitAll + "; git update-index --index-version 4",
		"sha256":    "git init -q --object-format=sha256;" + commitAll,
	} {
		for base, mode := range bothBases {
			t.Run(name+"/"+base, func(t *testing.T) {
				f := prepare(t, "mkdir d; echo DUMMY | tee d/.env f mine;"+setup+"; git update-index --assume-unchanged mine; echo newer > d/.env")
				f.under(hide("**/.env")).open(mode)
				if applied := f.apply(); applied.Repository || len(applied.Held) > 0 {
					t.Fatalf("applied %+v", applied)
				}
				f.wantOutput("git status -s; echo x > f; git stash -q; git stash pop -q; git add -A; git commit -qam x; git show --format= --name-only", "f")
				f.apply()
				f.wantOnHost("cat d/.env; git status -s; git ls-files -v; git fsck --no-dangling", "newer", "M", "d/.env", "H", "d/.env", "H", "f", "h", "mine")
				must(t, f.Restrict(hide("**/.env")))
				f.wantOneNote("Git tracks")
			})
		}
	}
	f := prepare(t, "touch .env;"+commitAll).under(hide(".env")).open(vfs.Live)
	must(t, f.Restrict(vfs.Rules{}))
	f.wantOutput("git ls-files -v", "H", ".env")
}

func TestConcealed(t *testing.T) {
	f := prepare(t, "touch .env; cd ../home; mkdir -p .cargo a/b/c tools/x/y; touch .env a/.env a/b/c/.env tools/x/y/k.pem; ln -s tools link")
	home := f.opts.Home
	f.under(hide(home+"/.cargo/**", home+"/**/.env", home+"/link/**/*.pem", home+"/absent", f.opts.Source+"/.env", "a")).open(vfs.Live)
	want := []string{".cargo", ".env", "a/.env", "tools/x/y/k.pem"}
	for i := range want {
		want[i] = filepath.Join(home, want[i])
	}
	wantList(t, "concealed", f.Concealed(), want...)
	f.wantOneNote("2 levels")
	must(t, f.Restrict(vfs.Rules{}))
	wantList(t, "concealed", f.Concealed())
}

// BenchmarkRules times Restrict on 100,000 files in 2,000 folders.
func BenchmarkRules(b *testing.B) {
	f := prepare(b, "touch .env")
	for i := range 2000 {
		fill(b, fmt.Sprintf("%s/%d/%d", f.opts.Source, i/50, i%50), 50)
	}
	f.open(vfs.Live)
	for name, rules := range map[string]vfs.Rules{"none": {}, "anchored": hide(".env"), "any depth": hide("**/.env", "**/*.pem")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, f.Restrict(rules))
			}
			if got := slices.Contains(f.Layers()[0].Hidden, ".env"); got != (name != "none") {
				b.Fatalf("hidden: %v", got)
			}
		})
	}
}
