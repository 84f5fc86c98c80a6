// Package sandboxtest is the conformance suite. A back end joins it in a line:
//
//	func TestConformance(t *testing.T) { sandboxtest.Run(t, newBackend) }
//
// Each refusal is paired with a control that succeeds. The sandbox's image must
// have bash, coreutils, util-linux, git and python3.
package sandboxtest

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
)

type testCase struct {
	name string
	run  func(*fixture)
}

// Run runs the suite against the back ends that newBackend returns, but for the
// cases that are named, which their documentation must own up to.
func Run(t *testing.T, newBackend func(*testing.T) sandbox.Backend, except ...string) {
	backend := newBackend(t)
	// The same programs for every user, and nothing of theirs.
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PATH", "/usr/bin:/bin")
	cases := slices.Concat(confinementCases, processCases, fileCases, ruleCases, limitCases, imageCases, furnishedCases, networkCases)
	for _, name := range except {
		before := len(cases)
		if cases = slices.DeleteFunc(cases, func(c testCase) bool { return c.name == name }); len(cases) == before {
			t.Fatalf("there is no case %q", name)
		}
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.run(newFixture(t, backend)) })
	}
}

// Skip skips a test that this host cannot run, and gives the reason. Where the
// variable CI is set, the test fails instead.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal("CI allows no skips: " + reason)
	}
	t.Skip(reason)
}

// Started fails the test if a sandbox did not start, or skips it if the host is why.
func Started(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, sandbox.ErrUnavailable) {
		Skip(t, err.Error())
	} else if err != nil {
		t.Fatal(err)
	}
}

// Binaries returns a folder that holds cordon and cordon-guest: the one in
// $CORDON_TEST_BIN, or else the module's bin, freshly built.
func Binaries() (string, error) {
	if dir := os.Getenv("CORDON_TEST_BIN"); dir != "" {
		return dir, nil
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	// Test binaries of several packages may get here at once.
	build := exec.Command("flock", root, "make", "-s", "-C", root, "build")
	if out, err := build.CombinedOutput(); err != nil {
		return "", errors.Join(err, errors.New(string(out)))
	}
	return filepath.Join(root, "bin"), nil
}

// Images returns the image store that tests share, since an image takes a while
// to build: $CORDON_TEST_IMAGES, or else one in the user's cache folder.
func Images() string {
	cache, _ := os.UserCacheDir() // Without one, the folder is the test's own.
	dir, _ := filepath.Abs(cmp.Or(os.Getenv("CORDON_TEST_IMAGES"), filepath.Join(cache, "cordon-test-images")))
	return dir
}
