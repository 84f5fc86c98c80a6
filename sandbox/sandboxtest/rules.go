package sandboxtest

import (
	"slices"

	"github.com/cordon-run/cordon/vfs"
)

// secrets has three names for one secret, another secret, and a control.
const secrets = `mkdir -p a/b c; echo DUMMY | tee a/b/.env c/real a/open > /dev/null; ln -s real c/.env; ln a/b/.env twin`

// sources has a read-only file two folders down, and a read-only link.
const sources = `mkdir -p a/b c; echo kept | tee a/b/x.lock c/real a/b/free > /dev/null; ln -s real c/y.lock`

var ruleCases = []testCase{
	{"rules hide files", func(f *fixture) {
		data := f.TempDir()
		f.onHost(secrets + "; echo DUMMY > " + data + "/.env")
		f.options.Mounts = []vfs.Folder{{Host: data, Guest: "/data"}}
		f.options.Rules.Hidden = []string{"**/.env"}
		f.prints("ln -s a/b/.env link; ! cat link 2> /dev/null; grep -r DUMMY . /data "+f.host, "./a/open:DUMMY\n"+f.host+"/a/open:DUMMY\n")
		f.refused("ln a/b/.env hard", "No such file")
		f.prints("mv a moved; rm -r c link; echo mine > .env; grep -r DUMMY .", "./moved/open:DUMMY\n")
		f.applyHolds(".env")
		f.hostPrints("grep -R DUMMY . | sort; [ ! -e .env ]", "./a/b/.env:DUMMY\n./c/.env:DUMMY\n./c/real:DUMMY\n./moved/open:DUMMY\n./twin:DUMMY\n")
	}},
	{"rules hide a tracked file without git missing it", func(f *fixture) {
		f.onHost("echo DUMMY > .env;" + repository)
		f.options.Rules.Hidden = []string{".env"}
		f.prints("git status -s; echo x > f; git commit -qam second; git show --format= --name-only", "f\n")
		f.applyHolds()
		f.hostPrints("git status -s; git ls-files -v .env; cat .env", "H .env\nDUMMY\n")
	}},
	{"rules make files read-only", func(f *fixture) {
		f.onHost(sources + "; git init -q; git add -A; git commit -qm first")
		f.options.Rules.ReadOnly = []string{"**/*.lock"}
		f.keepsSources()
		f.refused("touch "+f.host+"/a/b/x.lock", "Read-only file system")
		f.refused("mv "+f.host+"/a "+f.host+"/z", "busy")
		f.ok("git add -A; git mv c/free a; git mv a/free c; git -c user.name=t -c user.email=t@t.test commit -qm second; echo new > new.lock")
		f.applyHolds("new.lock")
		f.hostPrints("cat a/b/x.lock; ls . c", "kept\n.:\na\nc\n\nc:\nfree\nreal\ny.lock\n")
	}},
	{"rules hold with write-through", func(f *fixture) {
		f.onHost(secrets + "; mv c d;" + sources + "; git init -q")
		f.options.Mode = vfs.Through
		f.options.Rules = vfs.Rules{Hidden: []string{"**/.env", ".git/hooks"}, ReadOnly: []string{"**/*.lock"}}
		f.prints("grep -Rs DUMMY . || true", "./a/open:DUMMY\n")
		f.refused("cat "+f.host+"/a/b/.env", "Permission denied")
		f.refused("rm d/.env", "busy")
		f.keepsSources()
		f.hostPrints("cat a/b/.env d/.env c/free", "DUMMY\nDUMMY\nkept\n")
		f.restrict(vfs.Rules{Only: [][]string{{"**/open"}}})
		f.prints("grep -Rs . . || true", "./a/open:DUMMY\n")
	}},
	{"rules change during a session", func(f *fixture) {
		f.onHost("mkdir a; echo host | tee a/.env a/f")
		f.ok("echo DUMMY | tee a/.env a/f")
		f.restrict(vfs.Rules{Hidden: []string{"**/.env"}, Frozen: true})
		f.prints("grep -rs DUMMY . || true; touch /tmp/f ~/f", "./a/f:DUMMY\n")
		f.refused("touch a/f", "Read-only file system")
		f.restrict(vfs.Rules{})
		f.prints("cat a/.env; touch a/f", "DUMMY\n")
		f.changed("modified a/.env", "modified a/f")
	}},
	{"rules cover an empty workspace", func(f *fixture) {
		f.options.Mode = vfs.Empty
		f.ok("mkdir a; echo DUMMY > a/.env;" + sources)
		f.restrict(vfs.Rules{Hidden: []string{"**/.env"}, ReadOnly: []string{"**/*.lock", "c/real"}})
		f.refused("cat a/.env", "Permission denied")
		f.keepsSources()
	}},
	{"rules freeze a workspace with a folder mounted in it", func(f *fixture) {
		data := f.TempDir()
		f.onHost("echo data > " + data + "/f")
		f.options.Mounts = []vfs.Folder{{Host: data, Guest: "/workspace/in/data"}}
		f.options.Rules.Frozen = true
		f.prints("cat in/data/f", "data\n")
		f.refused("touch in/data/f", "Read-only file system")
		f.refused("touch in/f", "Read-only file system")
		f.restrict(vfs.Rules{})
		f.ok("touch in/f")
		f.restrict(vfs.Rules{Only: [][]string{{"src"}}})
		f.prints("ls in/data; [ ! -r in/f ]", "")
	}},
	{"rules narrow a scoped workspace", func(f *fixture) {
		f.onHost("mkdir src docs; echo host | tee src/a src/gone docs/b")
		f.ok("echo parent | tee src/a docs/b; rm src/gone; mkdir src/new")
		child := newFixture(f.T, f.backend)
		child.host, child.options.From = f.host, f.workspace
		child.options.Rules.Only = [][]string{{"src/**"}}
		child.prints("find . -type f; cat src/a; echo child | tee -a src/a src/new/c", "./src/a\nparent\nchild\n")
		child.changed("modified src/a", "deleted src/gone", "added src/new/c")
		f.prints("cat src/a", "parent\n")
	}},
}

// keepsSources checks that the files of sources are protected, and their neighbour is not.
func (f *fixture) keepsSources() {
	f.Helper()
	f.prints(python(`
import errno, os
for act in (
    lambda: open('a/b/x.lock', 'a'), lambda: os.truncate('a/b/x.lock', 0), lambda: os.chmod('a/b/x.lock', 0o600), lambda: open('c/y.lock', 'a'),
    lambda: os.unlink('a/b/x.lock'), lambda: os.unlink('c/y.lock'), lambda: os.rename('a/b/x.lock', 'x'), lambda: os.rename('a/b/free', 'a/b/x.lock'),
    lambda: os.rename('a/b', 'b'), lambda: os.rename('a', 'z'), lambda: os.link('a/b/x.lock', 'x'), lambda: os.rename('a/b/free', 'c/free')):
    try:
        act()
        print('done')
    except OSError as e:
        print(errno.errorcode[e.errno], end=' ')
print(open('a/b/x.lock').read(), end='')`), "EROFS EROFS EROFS EROFS EBUSY EBUSY EBUSY EBUSY EBUSY EBUSY EXDEV done\nkept\n")
}

// restrict stops the sandbox, and has the next one start under rules.
func (f *fixture) restrict(rules vfs.Rules) {
	f.Helper()
	f.must(f.running.Close())
	f.must(f.workspace.Restrict(rules))
	f.running, f.spec.Layers = nil, f.workspace.Layers()
}

// applyHolds applies the changes, and checks that naming held does not get it through.
func (f *fixture) applyHolds(held ...string) {
	f.Helper()
	applied, err := f.workspace.Apply(vfs.ApplyOptions{Include: held})
	f.must(err)
	if !slices.Equal(applied.Held, held) {
		f.Errorf("apply held back %q, want %q", applied.Held, held)
	}
}
