package main

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/cordon-run/cordon/images/oci/ocitest"
)

// storedFiles lists the names and images that the user's store has.
const storedFiles = "find ~/.local/state/cordon/images/oci -mindepth 2 -maxdepth 2"

func twoLayers(t *testing.T) v1.Image {
	return ocitest.Image{Env: []string{"A=b"}, Layers: [][]byte{
		ocitest.Layer(t, ocitest.Dir("closed").WithMode(0), ocitest.File("closed/f", "1")),
		ocitest.Layer(t, ocitest.File("g", "2")),
	}}.Build(t)
}

func (u *user) printsLike(script, pattern string) {
	u.Helper()
	if got := u.ok(script); !regexp.MustCompile(`^` + pattern + `$`).MatchString(got) {
		u.Errorf("%s\nprinted %q, want %s", script, got, pattern)
	}
}

func TestImagePullImportListAndRemove(t *testing.T) {
	u, registry, image := newUser(t), ocitest.NewRegistry(t), twoLayers(t)
	ref := registry.Push(t, "app:1", image)
	digest, err := image.Digest()
	u.must(err)
	u.fails("cordon image pull "+ref+" --max-size 1KiB", 125, "--max-size")
	u.fails("cordon image pull "+ref+" --max-entries 2", 125, "--max-entries")
	u.fails("cordon image pull "+ref+"0", 125, "has no such image")
	u.prints(storedFiles, "")
	u.printsLike("cordon image pull "+ref+" 2>&1", `Pulling (?s:.*)Unpacking layer 2 of 2 .*\nImage `+ref+` is ready: linux/\w+, 2 B, digest `+digest.String()+`\n`)
	u.printsLike("cordon image pull -q "+ref+" 2>&1", `Image `+ref+` is up to date: .*\n`)

	tag, err := name.NewTag("localhost/saved:1")
	u.must(err)
	u.must(tarball.WriteToFile(u.project+"/saved.tar", tag, image))
	u.printsLike("gzip < saved.tar | cordon image import -; cordon image import saved.tar --name word", `Image localhost/saved:1 .*\nImage word:latest .*\n`)
	u.printsLike("cordon image ls", `NAME +ID +PLATFORM +SIZE +AGE\n`+ref+` +\w{12} +linux/\w+ +2 B +\d+m\nword:latest .*\nlocalhost/saved:1 .*\n`)
	u.printsLike("cordon image ls --json", `\[\{"kind":"oci","name":"`+ref+`","digest":"`+digest.String()+`".*"env":\["A=b"\].*\n`)
	u.printsLike("cordon __complete image rm w", `word:latest\n:4\n`)

	u.prints("cordon image rm word "+ref+"; cordon image prune", "Removed word. Freed 0 B.\nRemoved "+ref+". Freed 0 B.\nFreed 0 B.\n")
	u.fails("cordon image rm word localhost/saved:1", 125, `no such image: "word"`)
	u.prints(storedFiles+"; cordon image ls --json", "[]\n")
}

func TestImagePullThatIsEnded(t *testing.T) {
	u, registry, image := newUser(t), ocitest.NewRegistry(t), twoLayers(t)
	ref := registry.Push(t, "app:1", image)
	manifest, err := image.Manifest()
	u.must(err)
	end := func(signal syscall.Signal) int {
		registry.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, manifest.Layers[1].Digest.Hex) {
				<-r.Context().Done()
			}
			next.ServeHTTP(w, r)
		})
		defer registry.Intercept(nil)
		cmd := u.command(`exec "$CORDON" image pull ` + ref)
		u.must(cmd.Start())
		u.eventually("the first layer is unpacked", func() bool { return u.sh("ls "+u.state+"/images/oci/roots/*/root/closed/f").status == 0 })
		u.prints("cordon image prune >/dev/null; ls "+u.state+"/images/oci/roots/*/root", "closed\n")
		u.must(cmd.Process.Signal(signal))
		_ = cmd.Wait()
		u.prints("cordon image ls --json", "[]\n")
		return cmd.ProcessState.ExitCode()
	}
	if status := end(syscall.SIGINT); status != 130 {
		t.Errorf("the status was %d", status)
	}
	u.prints(storedFiles, "")
	end(syscall.SIGKILL)
	u.prints("cordon image prune >/dev/null; "+storedFiles, "")
	end(syscall.SIGKILL)
	// Pulling any image sweeps too. A name, a link and a folder are left.
	u.prints("cordon image pull "+registry.Push(t, "app:2", ocitest.Image{}.Build(t))+" >/dev/null; "+storedFiles+" | wc -l", "3\n")
	u.printsLike("cordon image pull "+ref, `Image .* is ready: .*\n`)
}

func TestImagePullChecksCertificates(t *testing.T) {
	u, registry := newUser(t), ocitest.NewRegistry(t)
	registry.Push(t, "app:1", twoLayers(t))
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host}))
	defer front.Close()
	pull := "cordon image pull " + front.Listener.Addr().String() + "/app:1"
	u.fails(pull, 125, "SSL_CERT_FILE")
	u.must(os.WriteFile(u.project+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))
	u.ok("SSL_CERT_FILE=ca.pem " + pull)
}
