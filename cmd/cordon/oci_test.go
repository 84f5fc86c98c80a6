package main

import (
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon-run/cordon/images/oci/ocitest"
	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/supervisor"
)

// busyboxImage has no bash, and a second layer that deletes a file of the first.
func busyboxImage(u *user) ocitest.Image {
	path, err := exec.LookPath("busybox")
	if err != nil {
		sandboxtest.Skip(u, err.Error())
	}
	entries := []ocitest.Entry{ocitest.HostFile(u, "bin/busybox", path), ocitest.File("etc/old", "")}
	for library := range strings.FieldsSeq(u.sh("ldd " + path + " | grep -o '/[^ ]*'").stdout) {
		entries = append(entries, ocitest.HostFile(u, library[1:], library))
	}
	for applet := range strings.FieldsSeq("sh cat id ls wget") {
		entries = append(entries, ocitest.Hardlink("bin/"+applet, "bin/busybox"))
	}
	return ocitest.Image{Env: []string{"FROM=image"}, Layers: [][]byte{ocitest.Layer(u, entries...), ocitest.Layer(u, ocitest.File("etc/.wh.old", ""))}}
}

func TestAnImageIsPulledAndRun(t *testing.T) {
	inEachLinuxTier(t, func(u *user, tier string) {
		image := ocitest.NewRegistry(u).Push(u, "tools:1", busyboxImage(u).Build(u))
		n := newInternet(u)
		n.policy(`  allow: ["api.test:HTTP"]`)
		r := u.calls(tier+"--apply --image "+image,
			bash(`echo $FROM $(id -u) > seen; echo installed > /bin/added; ! ls /etc/old`),
			n.bash(`cat /bin/added; wget -qO- http://api.test:HTTP/hello`))
		u.expect(r[0], supervisor.OK, "bash")
		u.expect(r[1], supervisor.OK, "installed\n"+hello)
		u.prints("cat seen", "image 0\n")
		u.fails("cordon run --image "+image+" -- cat /bin/added", 1, "No such file")
		u.ok("cordon image rm " + image)
	})
}

func TestAnImageThatIsNotAllowedIsNotPulled(t *testing.T) {
	u := newUser(t)
	registry, image := ocitest.NewRegistry(t), busyboxImage(u).Build(t)
	allowed, other := registry.Push(t, "acme/tools:1", image), registry.Push(t, "other/tools:1", image)
	var asked atomic.Int32
	registry.Intercept(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		asked.Add(1)
		registry.ServeHTTP(w, r)
	})
	u.policy(`images: ["` + strings.TrimSuffix(allowed, "tools:1") + `*"]`)
	u.fails("cordon run --image "+other+" -- id", 126, "does not allow the image")
	if asked.Load() > 0 {
		t.Error("the registry was asked")
	}
	u.prints("cordon run --image "+allowed+" -- id -u", "0\n")
	u.fails("cordon run --image "+allowed+"0 -- id", 125, "tools:10")
	u.prints("ls "+u.state+"/sessions", "")
}

func TestARulesMissingImageLeavesTheSandboxRunning(t *testing.T) {
	u := newUser(t)
	u.policy("rules: [{allow: Bash(id), image: missing}]")
	r := u.calls("", bash("sleep 300 & echo $! > pid"), bash("id"), bash("kill $(< pid)"))
	u.expect(r[1], supervisor.Error, "missing")
	u.expect(r[2], supervisor.OK)
}
