package sandboxtest

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/cordon-run/cordon/sandbox"
)

// holder keeps a port, an abstract socket and a terminal. When told to, it meets
// the process limit, with threads. It imports little, as an emulated machine is slow.
const holder = `import _socket, _thread, posix, time
port, abstract, terminal = _socket.socket(), _socket.socket(_socket.AF_UNIX), posix.openpty()
port.bind(("127.0.0.1", 8000))
port.listen()
abstract.bind("\0held")
posix.write(1, b"holding\n")
input()
try:
    for _ in range(60):
        _thread.start_new_thread(time.sleep, (300,))
    posix.write(1, b"done\n")
except RuntimeError:
    posix.write(1, b"refused, and done\n")
time.sleep(300)`

// look names what it finds of the first sandbox's.
const look = `for f in /tmp/a /var/tmp/b /dev/shm/c ~/d e; do [ ! -e $f ] || echo -n "file "; done
	for p in /proc/[0-9]*; do read -r name < $p/comm && [ "$name" = python3 ] && echo -n "process "; done 2> /dev/null
	{ true < /dev/tcp/127.0.0.1/8000; } 2> /dev/null && echo -n "port "
	while read -r line; do [[ $line != *@held ]] || echo -n "socket "; done < /proc/net/unix
	{ read -r && read -r; } < /proc/sysvipc/shm && echo -n "memory "
	[ ! -e /dev/pts/0 ] || echo -n terminal`

// neighbours shows that of two sandboxes over one folder, neither sees or starves the other.
func neighbours(f *fixture) {
	f.spec.Limits = sandbox.Limits{Memory: 48 << 20, Pids: 20}
	other := newFixture(f.T, f.backend)
	other.host, other.spec.Limits = f.host, f.spec.Limits

	// Together they hold more than one may, and then the first goes past its own limit.
	const fill = "fallocate -l 26M /dev/shm/fill || exit; "
	other.ok(fill + "sleep 300 & echo $! > pid")
	f.ok(fill + "mktemp -d; mkfifo /tmp/a; ipcmk -M 1; : > /var/tmp/b > /dev/shm/c > ~/d")
	if said, exit := f.exec(sandbox.Command{Script: "dd if=/dev/zero bs=32M count=1 1<> /tmp/a"}); exit.Status != 137 {
		f.Fatalf("the memory limit was not met: %+v and %q", exit, said)
	}
	f.changed()

	orders, order := io.Pipe()
	defer order.Close() //nolint:errcheck // It never fails.
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	output, wait := f.start(ctx, sandbox.Command{Args: []string{"python3", "-Sc", holder}, Stdin: orders})
	if f.eventually("it has started", func() bool { return output.String() != "" }); output.String() != "holding\n" {
		f.Fatal(output)
	}
	f.prints(": > e; "+look, "file file file file file process port socket memory terminal")
	other.prints(look, "")

	fmt.Fprintln(order)
	f.eventually("it has forked", func() bool { return strings.Contains(output.String(), "done") })
	other.prints("kill -0 $(< pid) && (echo well)", "well\n")
	if met := other.box().Watch(); met != (sandbox.Breaches{}) || !strings.Contains(output.String(), "refused") {
		f.Errorf("the first printed %q, and the second met %+v", output, met)
	}
	cancel()
	wait()
}
