package sandboxtest

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/oci/ocitest"
)

// manyIDs says that a sandbox has other users than its workload's.
var manyIDs = os.Geteuid() == 0

// ifManyIDs chooses between what the two kinds of sandbox show.
func ifManyIDs(many, one string) string {
	if manyIDs {
		return many
	}
	return one
}

var accounts = []ocitest.Entry{
	ocitest.File("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1234:2345::/home/app:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n"),
	ocitest.File("etc/group", "root:x:0:\napp:x:2345:\nstaff:x:50:other,app\n"),
	ocitest.Dir("root").WithMode(0o700),
	ocitest.Dir("home/app").WithOwner(1234, 2345),
	ocitest.File("home/app/.profile", "from the image\n").WithOwner(1234, 2345),
}

// programs returns some of the host's programs, in /usr/bin, with their libraries.
func (f *fixture) programs(names ...string) (entries []ocitest.Entry) {
	f.Helper()
	var libraries []string
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			Skip(f, "a test image needs the host's "+name)
		}
		entries = append(entries, ocitest.HostFile(f, "usr/bin/"+name, path))
		needs, _ := exec.CommandContext(f.Context(), "ldd", path).Output() // It fails for a static program.
		libraries = append(libraries, regexp.MustCompile(`/\S+`).FindAllString(string(needs), -1)...)
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(libraries))) {
		entries = append(entries, ocitest.HostFile(f, path[1:], path))
	}
	return entries
}

// busybox returns a small system, whose shell is BusyBox's.
func (f *fixture) busybox(programs ...string) []ocitest.Entry {
	f.Helper()
	entries := append(f.programs(append(programs, "busybox")...), accounts...)
	for applet := range strings.FieldsSeq(f.onHost("busybox --list")) {
		if !slices.Contains(programs, applet) {
			entries = append(entries, ocitest.Symlink("bin/"+applet, "/usr/bin/busybox"))
		}
	}
	return entries
}

// newImageName returns a name that no test beside this one has, and removes its image afterwards.
func (f *fixture) newImageName() string {
	name := "cordon.test/image:" + strings.ToLower(rand.Text())
	f.Cleanup(func() {
		f.stop()
		_, _ = oci.Open(images).Remove(context.Background(), name) // The test may not have made it.
	})
	return name
}

// useImage has the next sandbox start in an image of the layers.
func (f *fixture) useImage(image ocitest.Image, layers ...[]ocitest.Entry) {
	f.Helper()
	f.stop()
	for _, entries := range layers {
		image.Layers = append(image.Layers, ocitest.Layer(f, entries...))
	}
	f.spec.Image = f.newImageName()
	ocitest.Put(f, oci.Open(images), f.spec.Image, image)
}

// stop ends the sandbox, so that the next command starts another on the same files.
func (f *fixture) stop() {
	f.Helper()
	if f.running != nil {
		f.must(f.running.Close())
		f.running = nil
	}
}

// doesNotStart checks the error of a sandbox that cannot start.
func (f *fixture) doesNotStart(reason string) {
	f.Helper()
	box, err := f.backend.Start(f.Context(), f.spec)
	if err == nil {
		f.must(box.Close())
	}
	if err == nil || !strings.Contains(err.Error(), reason) {
		f.Errorf("starting gave %v, want an error with %q", err, reason)
	}
}
