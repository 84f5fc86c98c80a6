package sandboxtest

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/images/oci/ocitest"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

// rootCases are for a workload that is root inside, as it is in most OCI images.
var rootCases = []testCase{
	{"root inside is confined", func(f *fixture) {
		f.useImage(ocitest.Image{}, f.busybox("perl"))
		f.prints(`echo $(id -u) $(grep -E '^(Cap...|NoNewPrivs|Seccomp):' /proc/self/status | sed 's/\t0*\(.\)/\1/')`,
			"0 CapInh:0 CapPrm:fb CapEff:fb CapBnd:fb CapAmb:0 NoNewPrivs:1 Seccomp:2\n")
		f.ok("cat /proc/$$/environ /proc/$$/fdinfo/1; ls /proc/$$/root/; echo 500 > /proc/$$/oom_score_adj; mkdir /d; mv /d /e")
		for _, script := range []string{"cat /proc/1/environ", "cat /proc/1/mem", "cat /proc/1/fd/0", "cat /proc/1/exe", "ls /proc/1/root/"} {
			f.refused(script, "Permission denied")
		}
		for _, script := range []string{"echo 500 > /proc/1/oom_score_adj", "echo x > /proc/sys/kernel/hostname", "touch /.cordon/f /dev/f", "chmod 0 /dev/null", "chmod 0 " + wire.AgentPath} {
			f.refused(script, "Read-only file system")
		}
		f.refused("mv /.cordon /moved", "busy")
		f.refused("mknod /disk b 8 0", "not permitted")
		const setLimit = `perl -e '$l = pack "QQ", 64, 64; syscall(%d, 0, %d, $l, 0) == 0 or die $!'`
		f.ok(fmt.Sprintf(setLimit, unix.SYS_PRLIMIT64, unix.RLIMIT_NOFILE))
		f.refused(fmt.Sprintf(setLimit, unix.SYS_PRLIMIT64, wire.CallTag), "not permitted")
		// A thread blocks the others while it handles SIGURG, and Linux 6.1 then does not spare PID 1.
		f.prints(`LC_ALL=C perl -e 'for (1..100) { for $sig (1..64) { kill("URG", 1), kill($sig, 1) } }'; grep SigIgn /proc/self/status`, "SigIgn:\t0000000000000000\n")
		f.prints("touch /made /tmp/made made", "")
		f.hostPrints("find "+f.spec.Dir+" -name made ! -uid 0 ! -gid 0 2>/dev/null | wc -l", "3\n")
	}},
	{"root inside may change its user, and is still watched and stopped", func(f *fixture) {
		f.useImage(ocitest.Image{}, f.busybox("perl", "test"), []ocitest.Entry{ocitest.Dir("home/app/dir").WithOwner(1234, 2345)})
		f.prints(`su app -c 'touch /tmp/f; echo $(id -u) $(stat -c %u /tmp/f)'`, ifManyIDs("1234 1234\n", "0 0\n"))
		if manyIDs {
			f.refused(`su app -c 'echo >> /etc/passwd'`, "Permission denied")
			f.prints(`su app -c 'for f in /etc/passwd /tmp/f; do /usr/bin/test -w $f; echo $?; done'`, "1\n0\n")
			// The agent's help with a folder of the image lends none of root's rights.
			const rename = `su app -c "/usr/bin/perl -e 'rename @ARGV[0], @ARGV[1] or die \$!' %s"`
			f.ok(fmt.Sprintf(rename, "/home/app/dir /home/app/moved"))
			f.refused(fmt.Sprintf(rename, "/home/app /home/moved"), "Permission denied")
		}
		ctx, cancel := context.WithCancel(f.Context())
		defer cancel()
		output, wait := f.start(ctx, sandbox.Command{
			Script: `setsid su app -c 'trap "" TERM; exec 3> /tmp/held; rm /tmp/held; head -c 2000000 /dev/zero >&3; echo ready; sleep 300' & wait`,
		})
		f.eventually("it is ready", func() bool { return output.String() != "" })
		if held := f.box().Unlinked(); held < 1<<20 {
			f.Errorf("after %q, deleted files hold %d bytes", output, held)
		}
		if cancel(); !wait().Stopped || !f.box().Alive() {
			f.Error("the call was not stopped cleanly")
		}
		f.eventually("the sandbox is idle", func() bool { return !f.box().Busy() })
	}},
	{"rules hold for root inside", func(f *fixture) {
		f.onHost("mkdir -p a/b vault; echo DUMMY | tee a/b/.env a/b/x.lock a/open vault/key")
		f.options.Mode = vfs.Through
		f.options.Rules = vfs.Rules{Hidden: []string{"**/.env", "vault"}, ReadOnly: []string{"**/*.lock"}}
		f.useImage(ocitest.Image{}, f.busybox())
		f.ok("chmod 0 a/open; cat a/open a/b/x.lock; chmod 644 a/open")
		for _, script := range []string{"cat a/b/.env", "ls vault", "cat vault/key", "cat " + f.host + "/a/b/.env"} {
			f.refused(script, "Permission denied")
		}
		for _, script := range []string{"chmod 644 a/b/.env", "echo >> a/b/x.lock", "chmod 0 a/b/x.lock"} {
			f.refused(script, "Read-only file system")
		}
		for _, script := range []string{"rm -f a/b/.env", "rm -f a/b/x.lock", "mv a z"} {
			f.refused(script, "busy")
		}
		// Nothing is left on the host that is another's, or runs as another.
		f.ok("touch made; chown 0:0 made; chown 1234 made; chgrp 50 made; chown 1000:1000 made; su app -c 'touch /workspace/other'; chmod 755 made")
		f.refused("chmod u+s made", "not permitted")
		f.hostPrints(`find . ! -user "$(id -u)" -o ! -group "$(id -g)" -o -perm /6000; cat a/b/.env a/b/x.lock made`, "DUMMY\nDUMMY\n")
		f.restrict(vfs.Rules{Frozen: true})
		f.refused("touch made", "Read-only file system")
	}},
	{"what root inside changes is applied as the host's own", func(f *fixture) {
		f.onHost("mkdir a; echo DUMMY | tee a/.env a/given a/changed")
		f.options.Rules.Hidden = []string{"**/.env"}
		f.useImage(ocitest.Image{}, f.busybox())
		f.prints("ls -A a; stat -c %u:%g . a a/given | uniq", "changed\ngiven\n0:0\n")
		f.ok("echo new | tee a/changed made; chown -R 1234:50 a made; chmod 6755 made")
		f.changed("modified a/changed", "added made")
		f.stop()
		f.applyHolds()
		if found := f.onHost(`find . ! -user "$(id -u)" -o ! -group "$(id -g)" -o -perm /6000; cat a/changed made`); strings.TrimSpace(found) != "new\nnew" {
			f.Errorf("after apply, the host has %q", found)
		}
	}},
}
