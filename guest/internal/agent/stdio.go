package agent

import (
	"errors"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/wire"
)

// stdio connects a process's standard files to its stream.
type stdio struct {
	input     *wire.Inbox
	outputs   [3]output // by channel; the first is unused
	stdin     *os.File
	terminal  *os.File
	childEnds []int
	// drained is closed when no more output will be sent.
	drained chan struct{}
}

type output struct {
	box  *wire.Outbox
	file *os.File
}

func newStdio(conn *wire.Conn, stream uint32) *stdio {
	s := &stdio{input: wire.NewInbox(conn, stream, wire.Stdin), drained: make(chan struct{})}
	for _, channel := range []wire.Channel{wire.Stdout, wire.Stderr} {
		s.outputs[channel].box = wire.NewOutbox(conn, stream, channel)
	}
	return s
}

// open makes the pipes or the terminal, and returns the child's ends.
func (s *stdio) open(r *wire.Exec, rights int) (fds [3]int, err error) {
	if r.Terminal.Rows > 0 {
		if !r.Stdin {
			s.input.Close()
		}
		fd, err := s.openTerminal(r.Terminal)
		return [3]int{fd, fd, fd}, err
	}
	switch {
	case r.Stdin:
		s.stdin, fds[0], err = s.pipe(1)
	case r.Attach:
		if fds[0], err = wire.ReceiveFD(rights); err == nil {
			s.childEnds = append(s.childEnds, fds[0])
		}
	default:
		if fds[0], err = unix.Open("/dev/null", unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			s.childEnds = append(s.childEnds, fds[0])
		}
	}
	if err == nil {
		s.outputs[wire.Stdout].file, fds[1], err = s.pipe(0)
	}
	if fds[2] = fds[1]; err == nil && !r.Merge {
		s.outputs[wire.Stderr].file, fds[2], err = s.pipe(0)
	}
	return fds, err
}

// pipe keeps one end, which alone is non-blocking, and returns the other too.
func (s *stdio) pipe(keep int) (*os.File, int, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, -1, err
	}
	s.childEnds = append(s.childEnds, ends[1-keep])
	err := unix.SetNonblock(ends[keep], true)
	return os.NewFile(uintptr(ends[keep]), "pipe"), ends[1-keep], err
}

func (s *stdio) openTerminal(size wire.Resize) (int, error) {
	master, err := unix.Open("/dev/pts/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	s.terminal = os.NewFile(uintptr(master), "terminal")
	s.outputs[wire.Stdout].file = s.terminal
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return -1, err
	}
	slave, err := openPeer(master)
	if err != nil {
		return -1, err
	}
	s.childEnds = append(s.childEnds, slave)
	s.resize(&size)
	return slave, nil
}

func openPeer(master int) (int, error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno == 0 {
		return int(slave), nil
	} else if errno != unix.ENOTTY {
		return -1, errno
	}
	// gVisor has only the older way.
	n, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err != nil {
		return -1, err
	}
	return unix.Open("/dev/pts/"+strconv.Itoa(int(n)), flags, 0)
}

func (s *stdio) closeChildEnds() {
	for _, fd := range s.childEnds {
		unix.Close(fd)
	}
}

func (s *stdio) resize(size *wire.Resize) {
	if s.terminal != nil {
		// The terminal may have closed.
		_ = control(s.terminal, func(fd int) {
			_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Cols})
		})
	}
}

func control(f *os.File, do func(fd int)) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(func(fd uintptr) { do(int(fd)) })
}

// pump starts copying in both directions.
func (s *stdio) pump() {
	if s.stdin != nil || s.terminal != nil {
		go s.feed()
	}
	var sending sync.WaitGroup
	for _, o := range s.outputs {
		if o.file != nil {
			sending.Add(1)
			go o.pump(sending.Done)
		}
	}
	go func() {
		sending.Wait()
		close(s.drained)
	}()
}

// feed copies input to the process, which is free not to read it.
func (s *stdio) feed() {
	if s.terminal == nil {
		_ = s.input.Drain(s.stdin)
		s.stdin.Close()
		return
	}
	if s.input.Drain(s.terminal) == nil {
		// A terminal's end of input is a key. The first may only finish a line.
		_, _ = s.terminal.WriteString("\x04\x04")
	}
}

// pump sends output until its end or until finish. After that it is thrown
// away, since closing the pipe would kill a server at its next log line.
func (o output) pump(sent func()) {
	defer o.file.Close()
	buf := make([]byte, 4<<10)
	for {
		n, err := o.file.Read(buf)
		if _, failed := o.box.Write(buf[:n]); failed != nil || err != nil {
			if failed == nil && errors.Is(err, os.ErrDeadlineExceeded) {
				break
			}
			sent()
			return
		}
		if n == len(buf) && n < 64<<10 {
			buf = make([]byte, 64<<10)
		}
	}
	o.flush(buf)
	sent()
	_ = o.file.SetReadDeadline(time.Time{}) // On a closed file the read fails too.
	for {
		n, err := o.file.Read(buf)
		if err != nil {
			return
		}
		if n == len(buf) {
			time.Sleep(5 * time.Millisecond) // An endless printer is slowed, not raced.
		}
	}
}

// flush sends what has been written already: at most what a pipe can hold.
func (o output) flush(buf []byte) {
	for total := 0; total < 1<<20; {
		n, err := 0, io.EOF
		if control(o.file, func(fd int) { n, err = unix.Read(fd, buf) }) != nil || err != nil || n == 0 {
			return
		}
		if _, err := o.box.Write(buf[:n]); err != nil {
			return
		}
		total += n
	}
}

// finish returns when everything written so far has been sent.
func (s *stdio) finish() {
	for _, o := range s.outputs {
		if o.file != nil {
			_ = o.file.SetReadDeadline(time.Unix(1, 0)) // Fails if it has ended by itself.
		}
	}
	<-s.drained
	s.input.Close()
	if s.stdin != nil {
		s.stdin.Close()
	}
}

// abandon releases the files of a process that never ran.
func (s *stdio) abandon() {
	for _, f := range []*os.File{s.stdin, s.outputs[wire.Stdout].file, s.outputs[wire.Stderr].file} {
		if f != nil {
			f.Close()
		}
	}
}

func (s *stdio) ack(m *wire.Ack) {
	if m.Channel == wire.Stdout || m.Channel == wire.Stderr {
		s.outputs[m.Channel].box.Ack(m.Bytes)
	}
}

func (s *stdio) closeChannel(channel wire.Channel) {
	switch channel {
	case wire.Stdin:
		s.input.Close()
	case wire.Stdout, wire.Stderr:
		s.outputs[channel].box.Close()
	}
}
