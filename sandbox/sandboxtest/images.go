package sandboxtest

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/guest/wire"
	described "github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/images/oci"
	"github.com/cordon-run/cordon/images/oci/ocitest"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

// demoPackage builds a Debian package that makes a user, and gives it files.
const demoPackage = `mkdir -p p/DEBIAN p/opt/demo; echo packaged > p/opt/demo/f; chmod 755 p/DEBIAN
printf 'Package: demo\nVersion: 1\nArchitecture: all\nMaintainer: t <t@t.test>\nDescription: demo\n' > p/DEBIAN/control
printf '#!/bin/sh -e\necho demo:x:100:101::/opt/demo:/bin/sh >> /etc/passwd\nchown -R 100:101 /opt/demo\nsu demo -c "touch /opt/demo/own"\n' > p/DEBIAN/postinst
chmod 755 p/DEBIAN/postinst; dpkg-deb --root-owner-group -Zgzip -b p demo.deb; rm -r p`

var imageCases = slices.Concat(rootCases, []testCase{
	{"an image's root is writable, and lasts as long as the session", func(f *fixture) {
		f.onHost(demoPackage)
		f.useImage(ocitest.Image{}, f.busybox("dpkg", "dpkg-deb", "dpkg-split", "tar", "perl"), []ocitest.Entry{
			ocitest.File("var/lib/dpkg/status", ""), ocitest.Dir("var/lib/dpkg/updates"), ocitest.Dir("var/lib/dpkg/info"),
			ocitest.Dir("srv/old").WithOwner(1234, 2345), ocitest.Dir("srv/old/sub").WithOwner(7, 8), ocitest.File("srv/old/sub/f", "moved\n"),
			ocitest.File("srv/gone", ""),
		})
		f.ok(`/usr/bin/dpkg --force-bad-path -i demo.deb && rm /srv/gone && perl -e 'rename "/srv/old", "/srv/new" or die $!' && echo kept > ~/f`)
		f.stop()
		f.prints("cat /opt/demo/f /srv/new/sub/f ~/f; ls /srv; grep -c ^demo /etc/passwd", "packaged\nmoved\nkept\nnew\n1\n")
		f.prints("echo $(stat -c %u:%g / /opt/demo/f /opt/demo/own /srv/new /srv/new/sub)",
			ifManyIDs("0:0 100:101 100:101 1234:2345 7:8\n", "0:0 0:0 0:0 0:0 0:0\n"))
		f.changed()
		if f.onHost("find "+f.spec.Dir+" -path '*/opt/demo/f' 2>/dev/null || true") == "" {
			f.Error("what was installed is not in the folder that the quota measures")
		}
		other := newFixture(f.T, f.backend)
		other.spec.Image = f.spec.Image
		other.prints("ls /srv ~; [ ! -e /opt ]", "/root:\n\n/srv:\ngone\nold\n")
	}},
	{"an image's user and environment", func(f *fixture) {
		f.spec.Env = []string{"B=spec"}
		f.useImage(ocitest.Image{User: "app", WorkingDir: "/srv", Env: []string{"A=image", "B=image", "LANG=POSIX", "PATH=/bin"}}, f.busybox("perl"))
		f.onHost("mkdir dir; touch dir/f")
		f.prints(`echo $(id -u) $(id -g) $USER $HOME $PWD $A $B $LANG $PATH; cat ~/.profile; grep CapPrm /proc/self/status`,
			"1234 2345 app /home/app /workspace image spec POSIX /bin\nfrom the image\nCapPrm:\t0000000000000000\n")
		f.prints(`touch ~/f /tmp/f f; /usr/bin/perl -e 'rename "dir", "moved" or die $!'; echo $(stat -c %u:%g . ~/f /tmp/f f moved)`,
			strings.Repeat("1234:2345 ", 4)+"1234:2345\n")
		if manyIDs {
			f.prints("id -G", "2345 50\n")
			f.refused("touch /f", "Permission denied")
			f.refused("echo >> /etc/hosts", "Permission denied")
		}
		if name := f.box().Info().Image; name != f.spec.Image {
			f.Errorf("the image is called %q", name)
		}
		// The session's files are the workload's, whoever that is next.
		f.useImage(ocitest.Image{User: "77:staff"}, f.busybox())
		f.prints(`touch f moved/f /tmp/f ~/f; echo $(id -u):$(id -g) $HOME $(stat -c %u:%g f)`, "77:50 /home/sandbox 77:50\n")
		f.useImage(ocitest.Image{User: "missing"}, accounts)
		f.doesNotStart(`has no user "missing"`)
	}},
	{"an image's links do not redirect Cordon", func(f *fixture) {
		f.options.Mode = vfs.Through
		f.onHost("echo mine | tee resolv.conf added")
		f.spec.Files = []described.File{{Path: "/opt/added", Data: "added\n"}, {Path: "/certs/ca", Data: "ca\n"}}
		f.useImage(ocitest.Image{}, f.busybox(), []ocitest.Entry{
			ocitest.Symlink("etc/resolv.conf", "/workspace/resolv.conf"), ocitest.Symlink("etc/hosts", "/missing"), ocitest.Dir("etc/hostname"),
			ocitest.Symlink("opt", "workspace"), ocitest.Symlink("var", "/workspace"), ocitest.Symlink("tmp", "/usr"), ocitest.Symlink("proc", "/etc"),
			ocitest.Symlink("workspace", "/usr/bin"), ocitest.Symlink(".cordon", "/workspace"), ocitest.File("dev", ""), ocitest.Symlink("sys", "sys"),
			ocitest.Symlink("certs", "usr/share/certs"), ocitest.File("usr/share/certs/own", "own\n"),
		})
		check := func() {
			f.prints(`touch /var/tmp/f /tmp/f; cat /opt/added /certs/own /usr/share/certs/ca /etc/hostname /proc/sys/kernel/hostname resolv.conf
				grep -c nameserver /etc/resolv.conf; grep -q localhost /etc/hosts; ls /usr/bin`, "added\nown\nca\ncordon\ncordon\nmine\n1\nbusybox\n")
			f.hostPrints("grep -r . | sort; ls -A", "added:mine\nresolv.conf:mine\nadded\nresolv.conf\n")
		}
		check()
		// Nor do those that a sandbox leaves for the next.
		f.ok("rm -r /opt; ln -s /workspace /opt; ln -sf /workspace/added /etc/hostname")
		f.stop()
		check()
	}},
	{"a named cache leaves an image's home in sight", func(f *fixture) {
		cache := f.TempDir()
		f.Cleanup(func() { f.must(vfs.RemoveAll(cache)) })
		f.spec.Cache = cache
		f.useImage(ocitest.Image{User: "app", Env: []string{"GOPATH=/go"}}, f.busybox(), []ocitest.Entry{
			ocitest.Dir("home/app/.cache").WithOwner(1234, 2345), ocitest.File("home/app/.cache/own", "own\n"),
		})
		f.ok("echo kept | tee ~/.cache/f ~/.npm/_cacache/f /go/pkg/mod/f ~/.npm/log")
		f.stop()
		next := newFixture(f.T, f.backend)
		next.spec.Image, next.spec.Cache = f.spec.Image, cache
		next.prints("cat ~/.cache/own ~/.cache/f ~/.npm/_cacache/f /go/pkg/mod/f; [ ! -e ~/.npm/log ]", "own\nkept\nkept\nkept\n")
	}},
	{"an image without bash", func(f *fixture) {
		for _, shell := range []string{"/usr/bin/busybox", "/usr/bin/dash"} {
			f.useImage(ocitest.Image{}, f.busybox("dash", "env"), []ocitest.Entry{ocitest.Symlink("bin/sh", shell)})
			if notes := strings.Join(f.box().Info().Notes, " "); !strings.Contains(notes, "no bash") {
				f.Errorf("the notes are %q", notes)
			}
			for script, want := range map[string]string{"cd /etc; exit 3": "/etc", "/usr/bin/env -C /etc sh -c 'exit 3'": vfs.Root} {
				if output, exit := f.exec(sandbox.Command{Script: script}); exit.Status != 3 || exit.Dir != want {
					f.Errorf("in %s, %s gave %+v and %q", shell, script, exit, output)
				}
			}
			f.prints("# "+strings.Repeat("x", 200<<10)+"\necho long $#", "long 0\n")
		}
		f.useImage(ocitest.Image{}, f.programs("bash"))
		if f.prints("echo ${BASH_VERSION:+bash}", "bash\n"); len(f.box().Info().Notes) > 0 {
			f.Errorf("with bash, the notes are %q", f.box().Info().Notes)
		}
	}},
	{"an image without a shell", func(f *fixture) {
		f.useImage(ocitest.Image{}, f.programs("cat"))
		reply, err := f.box().File(f.Context(), sandbox.Place{Dir: vfs.Root}, sandbox.FileRequest{Write: &wire.FileWrite{Path: "/etc/f", Content: "text"}})
		f.must(err)
		if output, _ := f.exec(sandbox.Command{Args: []string{"cat", "/etc/f"}}); output != "text" {
			f.Errorf("after %q, the file holds %q", reply.Text, output)
		}
		if _, err := f.box().Exec(f.Context(), sandbox.Command{Script: "true"}); err == nil || !strings.Contains(err.Error(), "neither bash nor sh") {
			f.Errorf("a script gave %v", err)
		}
	}},
	{"a missing image is fetched", func(f *fixture) {
		f.spec.Image = f.newImageName()
		f.doesNotStart("no such image")
		f.spec.Fetch = func(context.Context, string) error { return errors.New("the registry is down") }
		f.doesNotStart("the registry is down")
		name := f.spec.Image
		f.spec.Image = "mistyped"
		f.doesNotStart("no such image")
		if f.spec.Image = "base"; f.backend.Tier() != sandbox.MicroVM {
			f.doesNotStart("--tier microvm")
		}
		var fetched []string
		f.spec.Image, f.spec.Fetch = name, func(_ context.Context, image string) error {
			fetched = append(fetched, image)
			ocitest.Put(f, oci.Open(images), image, ocitest.Image{Layers: [][]byte{ocitest.Layer(f, f.busybox()...)}})
			return nil
		}
		if preparer, ok := f.backend.(sandbox.Preparer); ok && f.backend.Tier() == sandbox.MicroVM {
			if Started(f, preparer.Prepare(f.Context(), f.spec)); len(fetched) == 0 {
				f.Error("Prepare did not fetch the image")
			}
		}
		if f.prints("id -un", "root\n"); !slices.Equal(fetched, []string{name}) {
			f.Errorf("fetched %q", fetched)
		}
	}},
})
