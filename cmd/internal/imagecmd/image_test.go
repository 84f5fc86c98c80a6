package imagecmd

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/oci/ocitest"
	"github.com/cordon-run/cordon/images/vm"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// copyOfBase returns a store with links to the parts of Base in the store that all test packages share.
func copyOfBase(t *testing.T) (*vm.Store, *vm.Image) {
	if _, err := exec.LookPath("mmdebstrap"); err != nil && os.Getenv("CI") == "" {
		t.Skip("mmdebstrap is missing")
	}
	shared := os.Getenv("CORDON_TEST_IMAGES")
	if shared == "" {
		cache, err := os.UserCacheDir()
		check(t, err)
		shared = filepath.Join(cache, "cordon-test-images")
	}
	base, err := vm.Open(shared).Use(t.Context(), vm.Base, t.Output())
	check(t, err)
	t.Cleanup(base.Release)

	dir, err := os.MkdirTemp(shared, "copy") // Links need the same file system.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	cp := exec.Command("cp", "-al", "--parents", "-t", dir, "format")
	cp.Dir = shared
	for _, file := range []string{base.Kernel, base.Root} {
		part, err := filepath.Rel(shared, filepath.Dir(file))
		check(t, err)
		cp.Args = append(cp.Args, part, strings.TrimSuffix(part, filepath.Ext(part)))
	}
	check(t, cp.Run())
	return vm.Open(dir), base
}

func run(t *testing.T, store *vm.Store, args ...string) (string, error) {
	cmd := Command(func() (*vm.Store, error) { return store, nil }, t.Context)
	var out strings.Builder
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetOut(&out)
	cmd.SetErr(t.Output())
	cmd.SetArgs(args)
	err := cmd.Execute()
	return out.String(), err
}

// expect runs a command, and matches all that it prints against a pattern.
func expect(t *testing.T, store *vm.Store, pattern string, args ...string) {
	t.Helper()
	if out, err := run(t, store, args...); err != nil || !regexp.MustCompile(`^`+pattern+`$`).MatchString(out) {
		t.Errorf("%q: %v, printed\n%s\nwant %s", args, err, out, pattern)
	}
}

func TestLifeOfAnImage(t *testing.T) {
	store, base := copyOfBase(t)
	recipe := filepath.Join(t.TempDir(), "tools.yaml")
	check(t, os.WriteFile(recipe, []byte("version: 1\nenv: {A: b}\n"), 0o644))
	release := regexp.QuoteMeta(base.KernelRelease)
	ready := " is ready: id " + base.ID + ", kernel " + release + "\n"
	expect(t, store, "Image base"+ready, "build")
	expect(t, store, "Image tools"+ready, "build", recipe)
	expect(t, store, "Image own is ready: .*\n", "build", "tools", "--name", "own", "--kernel", base.Kernel)

	out, err := run(t, store, "ls", "--json")
	check(t, err)
	var infos []vm.Info
	check(t, json.Unmarshal([]byte(out), &infos))
	if len(infos) != 3 || infos[1].Name != "own" || infos[1].ID == base.ID || infos[1].Recipe.Kernel != base.Kernel ||
		!slices.Equal(infos[1].Recipe.Env, []string{"A=b"}) {
		t.Fatalf("listed %s", out)
	}
	expect(t, store, "base\ntools\n:4\n", "__complete", "rm", "own", "")

	out, err = run(t, store, "rm", "nothing", "own", "tools")
	if !errors.Is(err, vm.ErrUnknown) || !regexp.MustCompile(`^Removed own. Freed \d+ MiB.\nRemoved tools. Freed 0 B.\n$`).MatchString(out) {
		t.Errorf("rm: %v, printed\n%s", err, out)
	}

	image, err := store.Use(t.Context(), vm.Base, nil)
	check(t, err)
	snapshot, err := image.Derive(t.Context(), "k", func(dir string) error { return os.WriteFile(dir+"/memory", make([]byte, 2<<20), 0o600) })
	check(t, err)
	snapshot.Release()
	expect(t, store, `NAME +ID +KERNEL +SIZE +SNAPSHOTS +AGE\nbase +`+base.ID+` +`+release+` +\d+ MiB +2 MiB +\d+[mhd]\n`, "ls")
	ocitest.Put(t, oci.Open(store.Dir()), "base", ocitest.Image{})
	expect(t, store, `NAME +ID +KERNEL .*\nbase .*\n\nNAME +ID +PLATFORM .*\nbase:latest .*\n`, "ls")
	expect(t, store, "Removed base:latest.*\n", "rm", "base:latest")
	expect(t, store, "Freed 0 B.\n", "prune")
	expect(t, store, "Freed 2 MiB.\n", "prune", "--all")
	expect(t, store, "Removed base. Freed 0 B. Some files are in use.*\n", "rm", "base")
	image.Release()
	expect(t, store, `Freed \d+ MiB.\n`, "prune")
	expect(t, store, `Removed base. Freed \d+ MiB.\n`, "rm", "base") // The kernel, which needs no name.
	expect(t, store, `\[\]\n`, "ls", "--json")
}

func TestEmptyStore(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "images")
	store := vm.Open(dir)
	expect(t, store, "", "ls")
	expect(t, store, `\[\]\n`, "ls", "--json")
	expect(t, store, "Freed 0 B.\n", "prune")
	for args, want := range map[string]string{
		"rm":                                   "name the images",
		"rm base":                              "has not been built",
		"build none.yaml":                      "none.yaml: no such file or directory; nor has an image that name",
		"build --name A":                       "cannot name an image",
		"build --modules /":                    "a kernel of your own",
		"build --kernel /etc/passwd":           "/etc/passwd is not an x86-64 Linux kernel",
		"push":                                 `unknown command "push"`,
		"pull":                                 "name the images",
		"pull 127.0.0.1:1/App":                 "cannot name an image",
		"pull 127.0.0.1:1/app --max-size lots": "--max-size",
		"pull 127.0.0.1:1/app --max-entries 0": "--max-entries",
		"pull 127.0.0.1:1/app --platform windows/amd64": "not a platform of Linux",
		"import":             "name one file",
		"import none.tar":    "none.tar: no such file",
		"rm 127.0.0.1:1/app": "no such image",
	} {
		if _, err := run(t, store, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the store was made")
	}
}

func TestAge(t *testing.T) {
	for d, want := range map[time.Duration]string{-time.Hour: "0m", 59 * time.Minute: "59m", 47 * time.Hour: "47h", 49 * time.Hour: "2d"} {
		if got := age(d); got != want {
			t.Errorf("%v: got %s, want %s", d, got, want)
		}
	}
}
