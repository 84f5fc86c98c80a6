package sandboxtest

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/vfs"
)

var confinementCases = []testCase{
	{"no privileges", func(f *fixture) {
		f.prints(`grep -E '^(Cap...|NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\t' | sed 's/:0*$/:0/' | xargs`,
			"CapInh:0 CapPrm:0 CapEff:0 CapBnd:0 CapAmb:0 NoNewPrivs:1 Seccomp:2\n")
		f.ok(`[ "$(id -u)" != 0 ] && touch mine && chown "$(id -u)" mine`)
		f.refused(`chown 0 mine`, "chown")
		// Capabilities are each thread's own. The agent keeps SETPCAP, and for a version 2 cgroup SYS_ADMIN.
		agent := f.ok("grep -sh ^CapPrm /proc/1/task/*/status; true")
		if !regexp.MustCompile(`^(CapPrm:\t0{10}[02]00100\n){2,}$`).MatchString(agent) {
			f.Errorf("the agent's threads have %q", agent)
		}
	}},
	{"the workload is not the host's root", func(f *fixture) {
		f.ok("touch /tmp/made-inside made-inside")
		found := 0
		f.must(filepath.WalkDir(f.spec.Dir, func(path string, entry fs.DirEntry, err error) error {
			var st syscall.Stat_t
			if err == nil && entry.Name() == "made-inside" && syscall.Lstat(path, &st) == nil {
				if found++; st.Uid == 0 || st.Gid == 0 {
					f.Errorf("%s belongs to %d:%d", path, st.Uid, st.Gid)
				}
			}
			return nil
		}))
		if found != 2 {
			f.Errorf("found %d of the two files", found)
		}
	}},
	{"namespaces of its own", func(f *fixture) {
		// Another kernel may well give its namespaces the same numbers.
		const bootID = "cat /proc/sys/kernel/random/boot_id"
		oneKernel := f.ok(bootID) == f.onHost(bootID)
		if oneKernel != (f.backend.Tier() != sandbox.MicroVM) {
			f.Errorf("the sandbox shares the host's kernel: %v", oneKernel)
		}
		for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
			host, err := os.Readlink("/proc/self/ns/" + kind)
			f.must(err)
			if inside := f.ok("readlink /proc/self/ns/" + kind); !strings.HasPrefix(inside, kind) || oneKernel && inside == host+"\n" {
				f.Errorf("inside is %q, and the host is %q", inside, host)
			}
		}
		f.prints(`read -r _ _ _ _ _ session _ < /proc/$$/stat; echo $HOSTNAME leads: $((session == $$))`, "cordon leads: 1\n")
		if list := f.commands(); strings.Contains(list, ".test") || !strings.Contains(list, "cordon-guest") {
			f.Errorf("the processes inside are %q", list)
		}
	}},
	{"host files are out of sight", func(f *fixture) {
		outside := filepath.Join(f.TempDir(), "secret")
		f.onHost("echo DUMMY | tee inside " + outside + " ~/.netrc; ln -s " + outside + " link")
		f.prints("cat inside", "DUMMY\n")
		for _, path := range []string{outside, "link", "~/.netrc", f.spec.Dir, "/etc/shadow", "/run", "/proc/fs/root", "/../" + outside} {
			f.refused("cat "+path, "No such file")
		}
	}},
	{"the image is read-only", func(f *fixture) {
		f.ok("touch /workspace/f /tmp/f /var/tmp/f /dev/shm/f ~/f")
		for _, dir := range []string{"", "/usr", "/etc", "/dev", "/.cordon"} {
			f.refused("touch "+dir+"/f", "Read-only file system")
		}
		f.refused("chmod 0 "+wire.AgentPath, "Read-only file system")
		f.prints(`awk '$6 !~ /nosuid/ || ($6 !~ /nodev/ && $5 !~ /^\/dev\//) {print $5, "is not inert"}
			$6 !~ /^ro/ && $5 ~ /^\/(usr|etc|opt|sys|dev|.cordon)/ && $5 !~ /^\/dev\/(pts|shm)$/ {print $5, "is writable"}
			/ (shared|master):/ {print $5, "propagates"}
			$5 == "/" {print "a root"}' /proc/self/mountinfo`, "a root\n")
	}},
	{"kernel interfaces", func(f *fixture) {
		f.prints("echo $(ls /dev)", "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero\n")
		f.ok("echo > /dev/null && head -c1 /dev/urandom /proc/cpuinfo /sys/devices/system/cpu/online > /dev/stdout")
		f.prints("cat /proc/kcore /proc/keys /proc/timer_list 2>/dev/null; ls /sys/firmware 2>/dev/null; true", "")
		// Most of these are root's alone, so only the mounts tell that they are covered.
		f.prints(`mounts=$(awk '$6 ~ /^ro/ {print $5 ":" $(NF - 2)} /,max=256/ {print $5 ":256"}' /proc/self/mountinfo)
			for m in /dev/pts:256 /proc/{bus,fs,irq,sys,sysrq-trigger}:proc /proc/{acpi,kcore,keys,sched_debug,scsi,timer_list}:tmpfs /sys/{firmware,devices/virtual/powercap}:tmpfs; do
				[[ ! -e ${m%:*} || $mounts = *$m* ]] || echo $m
			done`, "")
		f.refused("echo x > /proc/sys/kernel/hostname", "Read-only file system")
		f.prints("cat /proc/sys/user/max_user_namespaces", "0\n")
		f.refused("mknod /tmp/disk b 8 0", "not permitted")
		// Cores are measured in blocks. A limit that was lowered stays so, and holds.
		f.prints(`exec 2> /dev/null; ulimit -Hc; echo $(($(ulimit -Hn) <= 65536)); ulimit -n 64
			ulimit -n 65 || echo fixed; true 63< /dev/null && ! true 64< /dev/null`, "0\n1\nfixed\n")
		if f.backend.Tier() != sandbox.MicroVM {
			// Half of what the kernel allows the host's user.
			var queues unix.Rlimit
			f.must(unix.Getrlimit(unix.RLIMIT_MSGQUEUE, &queues))
			f.prints(`cd /proc/sys; for n in instances watches; do echo $(($(< fs/inotify/max_user_$n) / $(< user/max_inotify_$n))); done; ulimit -Hq`,
				fmt.Sprintf("2\n2\n%d\n", queues.Cur/2))
		}
	}},
	{"a clean environment", func(f *fixture) {
		f.Setenv("DUMMY_TOKEN", "x")
		f.Setenv("LANG", "C.UTF-8")
		f.spec.Env = []string{"GIVEN=a b=c"}
		leaked, err := unix.Open(f.host, unix.O_RDONLY, 0) // Without O_CLOEXEC.
		f.must(err)
		defer unix.Close(leaked)
		f.prints(`echo "${DUMMY_TOKEN-unset} ${BASH_ENV-unset} $LANG $GIVEN"`, "unset unset C.UTF-8 a b=c\n")
		f.prints("ls /proc/$$/fd", "0\n1\n2\n")
	}},
	{"loopback only", func(f *fixture) {
		server, err := net.Listen("tcp", "127.0.0.1:0")
		f.must(err)
		defer server.Close() //nolint:errcheck // Nothing was written.
		_, port, _ := net.SplitHostPort(server.Addr().String())
		f.onHost("exec 3<>/dev/tcp/127.0.0.1/" + port)
		f.refused("exec 3<>/dev/tcp/127.0.0.1/"+port, "Connection refused")
		// Some kinds of filter miss Multipath TCP, which not every kernel has.
		f.ok(python(`import socket
s = socket.create_server(("127.0.0.1", 80))
socket.create_connection(("localhost", 80))
try:
    multipath = socket.socket(proto=262)
except OSError:
    multipath = socket.socket()
assert multipath.connect_ex(("127.0.0.1", ` + port + `))`))
		f.prints("ls /sys/class/net; tail -n +2 /proc/net/route", "lo\n")
	}},
	{"host sockets", func(f *fixture) {
		dir, err := os.MkdirTemp("", "s") // A socket's path is short.
		f.must(err)
		defer os.RemoveAll(dir) //nolint:errcheck // It is in the temporary folder.
		f.host = dir
		server, err := net.Listen("unix", dir+"/host.sock")
		f.must(err)
		defer server.Close() //nolint:errcheck // Nothing was written.
		const connect = "import socket\nsocket.socket(socket.AF_UNIX).connect('%s')"
		abstract, err := net.Listen("unix", "@"+dir)
		f.must(err)
		defer abstract.Close() //nolint:errcheck // Nothing was written.
		both := python(`import socket
print(*(socket.socket(socket.AF_UNIX).connect_ex(to) for to in ("host.sock", "\0` + dir + `")), "@" in open("/proc/net/unix", errors="replace").read())`)
		f.hostPrints(both, "0 0 True\n")
		// Nor has the agent an abstract socket.
		f.prints(both, fmt.Sprintf("%d %[1]d False\n", unix.ECONNREFUSED))
		for _, own := range []string{"own.sock", "/tmp/own.sock"} {
			f.ok(python("import socket\ns = socket.socket(socket.AF_UNIX)\ns.bind('" + own + "')\ns.listen()\n" + fmt.Sprintf(connect, own)))
		}
	}},
	{"system calls", systemCalls},
	{"the agent is out of reach", func(f *fixture) {
		f.ok("cat /proc/$$/environ; readlink /proc/$$/fd/1; prlimit --pid $$ --nofile; ulimit -n 100")
		for _, script := range []string{"cat /proc/1/environ", "cat /proc/1/mem", "ls /proc/1/fd", "cat /proc/1/exe", "ls /proc/1/root/"} {
			f.refused(script, "Permission denied")
		}
		f.refused("prlimit --pid 1 --nofile=0", "not permitted")
		f.ok(`printf '#!/proc/self/exe\n' > agent; chmod +x agent`)
		if _, exit := f.exec(sandbox.Command{Args: []string{"./agent"}}); exit.Status != 126 && os.Geteuid() != 0 {
			f.Errorf("running the agent's own file gave status %d", exit.Status)
		}
	}},
	{"the agent survives signals", func(f *fixture) {
		f.ok(python(`import ctypes, os
for sig in range(1, 65):
    os.kill(1, sig)
    ctypes.CDLL(None).sigqueue(1, sig, 0)`))
		f.exec(sandbox.Command{Script: "kill -9 -1"})
		f.prints("echo alive", "alive\n")
	}},
	{"file tools have the workload's rights", func(f *fixture) {
		do := func(request sandbox.FileRequest) sandbox.FileReply {
			reply, err := f.box().File(f.Context(), sandbox.Place{Dir: vfs.Root}, request)
			f.must(err)
			return reply
		}
		if reply := do(sandbox.FileRequest{Write: &wire.FileWrite{Path: "sub/f", Content: "text\n"}}); reply.Failed {
			f.Fatal(reply.Text)
		}
		f.prints("cat sub/f; [ -O sub/f ]", "text\n")
		if reply := do(sandbox.FileRequest{Read: &wire.FileRead{Path: "/proc/self/status"}}); !strings.Contains(reply.Text, "Seccomp:\t2") {
			f.Errorf("the worker's status is %s", reply.Text)
		}
		for _, request := range []sandbox.FileRequest{
			{Read: &wire.FileRead{Path: "/proc/1/environ"}},
			{Read: &wire.FileRead{Path: "/etc/shadow"}},
			{Write: &wire.FileWrite{Path: "/usr/f"}},
			{Write: &wire.FileWrite{Path: "/proc/1/fd/3"}},
		} {
			if reply := do(request); !reply.Failed {
				f.Errorf("a request was served: %s", reply.Text)
			}
		}
	}},
}

// systemCalls makes calls with harmless arguments. An error other than the
// filter's shows that the kernel saw the call.
func systemCalls(f *fixture) {
	const none = 1<<32 - 1
	probes := []struct {
		name string
		call [4]uint64
		want syscall.Errno
	}{
		{"getppid", [4]uint64{unix.SYS_GETPPID}, 0},
		{"setgroups", [4]uint64{unix.SYS_SETGROUPS}, unix.EPERM},
		{"mount", [4]uint64{unix.SYS_MOUNT, 1, 1, 1}, unix.EPERM},
		{"unshare", [4]uint64{unix.SYS_UNSHARE, unix.CLONE_NEWUSER}, unix.EPERM},
		{"setns", [4]uint64{unix.SYS_SETNS, none}, unix.EPERM},
		{"bpf", [4]uint64{unix.SYS_BPF, none}, unix.EPERM},
		{"keyctl", [4]uint64{unix.SYS_KEYCTL, none}, unix.EPERM},
		{"io_uring_setup", [4]uint64{unix.SYS_IO_URING_SETUP}, unix.EPERM},
		{"userfaultfd", [4]uint64{unix.SYS_USERFAULTFD, 1}, unix.EPERM},
		{"perf_event_open", [4]uint64{unix.SYS_PERF_EVENT_OPEN}, unix.EPERM},
		{"an unlisted call", [4]uint64{unix.SYS_KCMP}, unix.ENOSYS},
		{"clone3", [4]uint64{unix.SYS_CLONE3}, unix.ENOSYS},
		{"clone", [4]uint64{unix.SYS_CLONE, unix.CLONE_SIGHAND}, unix.EINVAL},
		{"clone with a namespace", [4]uint64{unix.SYS_CLONE, unix.CLONE_SIGHAND | unix.CLONE_NEWUSER}, unix.EPERM},
		{"an internet socket", [4]uint64{unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM}, 0},
		{"a vsock", [4]uint64{unix.SYS_SOCKET, unix.AF_VSOCK, none}, unix.EAFNOSUPPORT},
		{"a crypto socket", [4]uint64{unix.SYS_SOCKET, unix.AF_ALG, none}, unix.EAFNOSUPPORT},
		{"ioctl", [4]uint64{unix.SYS_IOCTL, none, unix.TCGETS}, unix.EBADF},
		{"TIOCSTI", [4]uint64{unix.SYS_IOCTL, none, unix.TIOCSTI}, unix.EPERM},
		{"TIOCSTI with high bits", [4]uint64{unix.SYS_IOCTL, none, 1<<32 | unix.TIOCSTI}, unix.EPERM},
		{"fallocate", [4]uint64{unix.SYS_FALLOCATE, none}, unix.EBADF},
		{"fallocate past the end", [4]uint64{unix.SYS_FALLOCATE, none, unix.FALLOC_FL_KEEP_SIZE}, unix.EOPNOTSUPP},
		{"setrlimit", [4]uint64{unix.SYS_SETRLIMIT, unix.RLIMIT_STACK, 1}, unix.EFAULT},
		{"setrlimit on the call's tag", [4]uint64{unix.SYS_SETRLIMIT, wire.CallTag, 1}, unix.EPERM},
		{"prlimit on the call's tag", [4]uint64{unix.SYS_PRLIMIT64, 0, wire.CallTag, 1}, unix.EPERM},
	}
	program, want := "import ctypes\nlibc = ctypes.CDLL(None, use_errno=True)\n", ""
	for _, p := range probes {
		program += fmt.Sprintf("r = libc.syscall(*map(ctypes.c_ulong, (%d, %d, %d, %d, 0, 0)))\nprint(%q, ctypes.get_errno() if r < 0 else 0)\n",
			p.call[0], p.call[1], p.call[2], p.call[3], p.name)
		want += fmt.Sprintln(p.name, int(p.want))
	}
	// A call in another ABI's numbering ends the process.
	if runtime.GOARCH == "amd64" {
		program += fmt.Sprintf("import os, sys\nsys.stdout.flush()\nif not os.fork(): os._exit(libc.syscall(%d))\nprint(os.wait()[1] & 127)", 1<<30|unix.SYS_GETPID)
		want += fmt.Sprintln(int(unix.SIGSYS))
	}
	f.prints(python(program), want)
}
