package firecracker

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/cordon-run/cordon/sandbox"
)

func TestDescribe(t *testing.T) {
	for _, c := range []struct {
		name, firecracker, jailer string
		jailed                    bool
		want, wantError           string
	}{
		{name: "current", firecracker: `printf 'Firecracker v1.16.1\n\nexiting\n'`, want: "Firecracker 1.16.1 with KVM"},
		{name: "later", firecracker: "echo Firecracker v1.100.0-dev", want: "Firecracker 1.100.0-dev with KVM"},
		{name: "old", firecracker: "echo Firecracker v1.9.1", wantError: "Firecracker 1.9.1, which is not supported"},
		{name: "next major", firecracker: "echo Firecracker v2.16.0", wantError: "Firecracker 2.16.0, which is not supported"},
		{name: "another program", firecracker: `printf 'QEMU\033[2J'`, wantError: "is not Firecracker"},
		{name: "broken", firecracker: "echo no libc >&2; exit 3", wantError: `(exit status 3) and printed "no libc"`},
		{name: "missing", wantError: "Firecracker is missing"},
		{name: "jailed", jailed: true, firecracker: "echo Firecracker v1.16.1", jailer: "echo Jailer v1.16.1", want: "Firecracker 1.16.1 with KVM"},
		{name: "no jailer", jailed: true, firecracker: "echo Firecracker v1.16.1", wantError: "there is none on PATH or beside"},
		{name: "other jailer", jailed: true, firecracker: "echo Firecracker v1.16.1", jailer: "echo Jailer v1.16.0", wantError: "is version 1.16.0, but"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("PATH", t.TempDir())
			dir := t.TempDir()
			for name, body := range map[string]string{"firecracker": c.firecracker, "jailer": c.jailer} {
				if body != "" {
					script(t, dir, name, body)
				}
			}
			d := &driver{Options: Options{Path: filepath.Join(dir, "firecracker")}, jailed: c.jailed}
			got, err := d.Describe(t.Context())
			if c.wantError == "" {
				must(t, err)
				equal(t, "name", got.Name, c.want)
				return
			}
			wantError(t, err, c.wantError)
			equal(t, "unavailable", errors.Is(err, sandbox.ErrUnavailable), true)
		})
	}
}

func TestFindJailer(t *testing.T) {
	dir, onPath := t.TempDir(), t.TempDir()
	t.Setenv("PATH", onPath)
	// Each is preferred to those before it.
	for _, place := range [][2]string{{onPath, "jailer"}, {dir, "jailer"}, {dir, "jailer-v1.16.1-x86_64"}} {
		want := script(t, place[0], place[1], "echo Jailer v1.16.1")
		got, err := findJailer(t.Context(), dir+"/firecracker-v1.16.1-x86_64", "1.16.1")
		must(t, err)
		equal(t, "jailer", got, want)
	}
}

func TestDescribeRunsEachProgramOnce(t *testing.T) {
	dir := t.TempDir()
	body := "echo Firecracker v1.16.1; printf x >>" + dir + "/runs"
	d := &driver{Options: Options{Path: script(t, dir, "firecracker", body)}}
	key := func() string {
		description, err := d.Describe(t.Context())
		must(t, err)
		return description.Key
	}
	first := key()
	equal(t, "key", key(), first)
	script(t, dir, "firecracker", body+" # rebuilt")
	if key() == first {
		t.Error("another build has the same key")
	}
	runs, err := os.ReadFile(dir + "/runs")
	must(t, err)
	equal(t, "runs", string(runs), "xx")
}
