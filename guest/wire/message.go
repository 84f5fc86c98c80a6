package wire

import (
	"syscall"
	"time"
)

// A Message is the payload of a frame.
type Message interface {
	kind() kind
	fields(*codec)
}

type kind uint8

// Hello keeps its number and its form in every version.
const (
	kindHello kind = iota + 1
	kindBoot
	kindReady
	kindIdle
	kindExec
	kindData
	kindAck
	kindClose
	kindSignal
	kindResize
	kindKill
	kindExit
	kindWake
	kindPing
	kindPong
	kindStepClock
	kindBreaches
	kindDial
	kindConnected
	kindExpect
	kindStarted
)

func newMessage(k kind) Message {
	switch k {
	case kindHello:
		return new(Hello)
	case kindBoot:
		return new(Boot)
	case kindReady:
		return new(Ready)
	case kindIdle:
		return new(Idle)
	case kindExec:
		return new(Exec)
	case kindData:
		return new(Data)
	case kindAck:
		return new(Ack)
	case kindClose:
		return new(Close)
	case kindSignal:
		return new(Signal)
	case kindResize:
		return new(Resize)
	case kindKill:
		return new(Kill)
	case kindExit:
		return new(Exit)
	case kindWake:
		return new(Wake)
	case kindPing:
		return new(Ping)
	case kindPong:
		return new(Pong)
	case kindStepClock:
		return new(StepClock)
	case kindBreaches:
		return new(Breaches)
	case kindDial:
		return new(Dial)
	case kindConnected:
		return new(Connected)
	case kindExpect:
		return new(Expect)
	case kindStarted:
		return new(Started)
	}
	return nil
}

// Hello is the guest's first message.
type Hello struct{ Version int }

func (*Hello) kind() kind        { return kindHello }
func (m *Hello) fields(c *codec) { number(c, &m.Version) }

// Ready answers Boot.
type Ready struct {
	// Failure is empty when the sandbox is ready.
	Failure string
	Errno   syscall.Errno
	// Offline, if set, is why connections cannot be captured as was asked.
	Offline string
}

func (*Ready) kind() kind { return kindReady }
func (m *Ready) fields(c *codec) {
	text(c, &m.Failure)
	number(c, &m.Errno)
	text(c, &m.Offline)
}

// Idle says that every process of the streams up to the frame's own has ended.
type Idle struct{}

func (*Idle) kind() kind    { return kindIdle }
func (*Idle) fields(*codec) {}

// Expect says that an Exec with no input and two outputs is likely to come soon.
type Expect struct{}

func (*Expect) kind() kind    { return kindExpect }
func (*Expect) fields(*codec) {}

// Exec opens a stream and starts a process. Stream numbers only go up.
type Exec struct {
	Args []string
	Env  []string
	Dir  string
	// Files runs the file worker in place of Args. It reads a FileRequest from
	// Stdin and writes a FileReply to Stdout.
	Files bool
	// Census starts nothing. Its Exit counts every stream's processes as Left.
	Census bool
	// Measure has that Exit give their CPU so far, and as PeakMemory their present sum.
	Measure bool
	// Announce asks for Started, and Exact refuses a Dir that is missing.
	Announce, Exact bool
	// Stdin says that input follows. Otherwise it is at its end.
	Stdin bool
	// Attach makes a descriptor the input instead. It is sent beside the stream.
	Attach bool
	// Merge sends standard error to Stdout, which keeps the two in order.
	Merge bool
	// Terminal, if it has rows, runs the process on a terminal of that size.
	Terminal Resize
	// Rlimits apply after those of the Workload.
	Rlimits []Rlimit
	// Owner marks the connections that its processes make.
	Owner uint64
}

func (*Exec) kind() kind { return kindExec }
func (m *Exec) fields(c *codec) {
	list(c, &m.Args, text)
	list(c, &m.Env, text)
	text(c, &m.Dir)
	flag(c, &m.Files)
	flag(c, &m.Census)
	flag(c, &m.Measure)
	flag(c, &m.Announce)
	flag(c, &m.Exact)
	flag(c, &m.Stdin)
	flag(c, &m.Attach)
	flag(c, &m.Merge)
	m.Terminal.fields(c)
	list(c, &m.Rlimits, rlimit)
	number(c, &m.Owner)
}

// Started comes before a stream's Data, once its process runs its program.
type Started struct{ PID int }

func (*Started) kind() kind        { return kindStarted }
func (m *Started) fields(c *codec) { number(c, &m.PID) }

// A Channel is one of a process's standard files.
type Channel uint8

// The channels have the numbers of their descriptors.
const (
	Stdin Channel = iota
	Stdout
	Stderr
)

// Data carries bytes, at most a window's worth ahead of their Ack.
type Data struct {
	Channel Channel
	Bytes   []byte
}

func (*Data) kind() kind { return kindData }
func (m *Data) fields(c *codec) {
	number(c, &m.Channel)
	view(c, &m.Bytes)
}

// Ack says that bytes were consumed, and so makes room for as many more.
type Ack struct {
	Channel Channel
	Bytes   uint32
}

func (*Ack) kind() kind { return kindAck }
func (m *Ack) fields(c *codec) {
	number(c, &m.Channel)
	number(c, &m.Bytes)
}

// Close closes the host's end of a channel: the process reads the end of its
// input, or writes to a broken pipe.
type Close struct{ Channel Channel }

func (*Close) kind() kind        { return kindClose }
func (m *Close) fields(c *codec) { number(c, &m.Channel) }

// Signal signals every process that the stream started. On stream 0 it signals
// all processes.
type Signal struct{ Signal syscall.Signal }

func (*Signal) kind() kind        { return kindSignal }
func (m *Signal) fields(c *codec) { number(c, &m.Signal) }

// Resize is the size of a terminal.
type Resize struct{ Rows, Cols uint16 }

func (*Resize) kind() kind { return kindResize }
func (m *Resize) fields(c *codec) {
	number(c, &m.Rows)
	number(c, &m.Cols)
}

// Kill ends every process that a stream started, even after its Exit.
type Kill struct{}

func (*Kill) kind() kind    { return kindKill }
func (*Kill) fields(*codec) {}

// Exit ends a stream, after the last of its Data.
type Exit struct {
	// Failure, if set, is why the agent could not start a process.
	Failure string
	Status  int
	// Signal, if set, is what ended the process.
	Signal syscall.Signal
	// Dir is the folder that the process was in when it ended.
	Dir        string
	CPU        time.Duration
	PeakMemory int64
	// Left counts the stream's processes that still run; Names describes the
	// first few.
	Left  int
	Names []string
}

func (*Exit) kind() kind { return kindExit }
func (m *Exit) fields(c *codec) {
	text(c, &m.Failure)
	number(c, &m.Status)
	number(c, &m.Signal)
	text(c, &m.Dir)
	number(c, &m.CPU)
	number(c, &m.PeakMemory)
	number(c, &m.Left)
	list(c, &m.Names, text)
}
