package vfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/vfs"
)

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

var scriptEnv = []string{
	"PATH=/usr/local/bin:/usr/bin:/bin", "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=T", "GIT_AUTHOR_EMAIL=t@example.test", "GIT_COMMITTER_NAME=T", "GIT_COMMITTER_EMAIL=t@example.test",
	"GIT_CONFIG_COUNT=3", "GIT_CONFIG_KEY_0=init.defaultBranch", "GIT_CONFIG_VALUE_0=main",
	"GIT_CONFIG_KEY_1=protocol.file.allow", "GIT_CONFIG_VALUE_1=always",
	"GIT_CONFIG_KEY_2=maintenance.auto", "GIT_CONFIG_VALUE_2=false",
}

// commitAll makes the current folder a repository with everything committed.
const commitAll = "git init -q; git add -A; git commit -qm base --allow-empty"

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t tester, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func wantList(t tester, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func tempDir(t tester) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "vfs")
	must(t, err)
	t.Cleanup(func() { must(t, vfs.RemoveAll(dir)) })
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	return dir
}

// shell runs a script on the host and gives its output.
func shell(t tester, dir, script string) string {
	t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, scriptEnv
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("on the host: %s\n%v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// A fixture is a host folder, top/src, and a workspace on it.
type fixture struct {
	*vfs.Workspace
	t    tester
	top  string
	opts vfs.Options
}

// prepare makes the host folder and runs setup in it.
func prepare(t tester, setup string) *fixture {
	t.Helper()
	top := tempDir(t)
	f := &fixture{t: t, top: top}
	f.opts = vfs.Options{Dir: top + "/state", Source: top + "/src", Home: top + "/home", Journal: top + "/journal"}
	for _, name := range []string{"state", "src", "home", "stage"} {
		must(t, os.Mkdir(filepath.Join(top, name), 0o755))
	}
	f.host(setup)
	return f
}

func (f *fixture) open(mode vfs.Mode) *fixture {
	f.t.Helper()
	f.opts.Mode = mode
	var err error
	f.Workspace, err = vfs.Open(f.opts)
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, f.Close()) })
	f.Settle()
	return f
}

func (f *fixture) host(script string) string {
	f.t.Helper()
	return shell(f.t, f.opts.Source, script)
}

// sandbox runs a script over the workspace's layers and gives its output.
func (f *fixture) sandbox(script string, more ...vfs.Layer) string {
	f.t.Helper()
	needNamespaces(f.t)
	out, err := job{Layers: append(f.Layers(), more...), Stage: f.top + "/stage", Dir: f.StartDir(), Script: script, Env: f.Env()}.run()
	if err != nil {
		f.t.Fatalf("in the sandbox: %s\n%v\n%s", script, err, out)
	}
	return strings.TrimSpace(out)
}

// seen describes the workspace as the sandbox sees it.
func (f *fixture) seen() map[string]string {
	f.t.Helper()
	out := tempDir(f.t)
	f.sandbox("cp -a /workspace/. /out", vfs.Layer{Access: vfs.Scratch, Source: out, Mounts: []vfs.Mount{{At: "/out"}}})
	return describe(f.t, out)
}

func lines(changes []vfs.Change) []string {
	var out []string
	for _, c := range changes {
		out = append(out, string(c.Kind)+" "+c.Path)
	}
	return out
}

func (f *fixture) wantChanges(want ...string) {
	f.t.Helper()
	changes, err := f.Changes()
	must(f.t, err)
	wantList(f.t, "changes", lines(changes), want...)
}

func (f *fixture) patch() string {
	f.t.Helper()
	var out bytes.Buffer
	must(f.t, f.Diff(&out))
	return out.String()
}

func (f *fixture) apply(include ...string) vfs.Applied {
	f.t.Helper()
	applied, err := f.Apply(vfs.ApplyOptions{Include: include})
	must(f.t, err)
	return applied
}

// wantConflict checks that Apply names paths and leaves the host as it is.
func (f *fixture) wantConflict(paths ...string) {
	f.t.Helper()
	before := describe(f.t, f.opts.Source)
	_, err := f.Apply(vfs.ApplyOptions{})
	conflict, ok := errors.AsType[*vfs.ConflictError](err)
	if !ok {
		f.t.Fatalf("got %v, want a conflict on %q", err, paths)
	}
	wantList(f.t, "conflicts", conflict.Paths, paths...)
	wantTree(f.t, describe(f.t, f.opts.Source), before)
}

// describe gives the mode and content of everything below dir.
func describe(t tester, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		} else if info.Mode()&fs.ModeSymlink != 0 {
			var target string
			target, err = os.Readlink(path)
			content = []byte(target)
		}
		all[path[len(dir)+1:]] = fmt.Sprintf("%v %s", info.Mode(), content)
		return err
	}))
	return all
}

// asGitSees reduces a description to files, links and whether they are executable.
func asGitSees(all map[string]string) map[string]string {
	files := map[string]string{}
	for path, d := range all {
		if d[0] != 'd' {
			files[path] = d[:1] + d[3:4] + d[10:]
		}
	}
	return files
}

func wantTree(t tester, got, want map[string]string) {
	t.Helper()
	either := maps.Clone(got)
	maps.Copy(either, want)
	for _, path := range slices.Sorted(maps.Keys(either)) {
		if got[path] != want[path] {
			t.Fatalf("%q:\n got %.200q\nwant %.200q", path, got[path], want[path])
		}
	}
}

// wantRoundTrip checks that git apply turns a copy of the host folder into
// what the sandbox sees, and gives the patch.
func (f *fixture) wantRoundTrip() string {
	f.t.Helper()
	patch, dir := f.patch(), tempDir(f.t)
	must(f.t, os.WriteFile(dir+"/patch", []byte(patch), 0o644))
	// A patch cannot remove an empty folder that stands where a file is to go.
	f.host("cp -a . " + dir + "/copy; cd " + dir + "/copy; find . -mindepth 1 ! -path './.git/*' -type d -empty -delete")
	if patch != "" {
		shell(f.t, dir+"/copy", "GIT_CEILING_DIRECTORIES="+dir+" git apply --whitespace=nowarn ../patch || { head -c 4000 ../patch; false; }")
	}
	wantTree(f.t, asGitSees(describe(f.t, dir+"/copy")), asGitSees(f.seen()))
	return patch
}

// bothBases names the modes that have a base to compare with.
var bothBases = map[string]vfs.Mode{"live": vfs.Live, "snapshot": vfs.Snapshot}
