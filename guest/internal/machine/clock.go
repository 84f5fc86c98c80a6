package machine

import (
	"encoding/binary"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// serveClock steps the clock for the agent, which may not. It reads nanoseconds
// as eight bytes, and answers with one.
func serveClock(rights int) {
	// The agent first hands over what a host on its own kernel would watch.
	fds, _ := wire.ReceiveFDs(rights) // If the agent has gone, so does the machine.
	for _, fd := range fds {
		unix.Close(fd)
	}
	socket := os.NewFile(uintptr(rights), "agent")
	for request := make([]byte, 8); ; {
		if _, err := io.ReadFull(socket, request); err != nil {
			return
		}
		step := unix.NsecToTimeval(int64(binary.NativeEndian.Uint64(request)))
		_, _ = unix.Adjtimex(&unix.Timex{Modes: unix.ADJ_SETOFFSET, Time: step}) // The host sees it next time.
		_, _ = socket.Write(request[:1])
	}
}

// StepClock is the agent's side of that.
func StepClock(rights int, by time.Duration) error {
	request := binary.NativeEndian.AppendUint64(nil, uint64(by))
	_, err := unix.Write(rights, request)
	if err == nil {
		for err = unix.EINTR; err == unix.EINTR; {
			_, err = unix.Read(rights, request[:1])
		}
	}
	return err
}
