package link

import (
	"errors"
	"io"
	"reflect"
	"testing"

	"golang.org/x/sys/unix"
)

func pair(t *testing.T) (cordon, worker *Conn) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		unix.Close(fds[0])
		unix.Close(fds[1])
	})
	return ToWorker(fds[0]), ToCordon(fds[1])
}

func TestCordonTakesNoLongMessageAndNoDescriptor(t *testing.T) {
	cordon, worker := pair(t)
	request := &Request{Op: SetTimes, Path: "/a", Atime: Keep, Mtime: -1}
	if err := errors.Join(worker.Send(request, 0), worker.Send(&Output{Data: make([]byte, MaxData+100)})); err != nil {
		t.Fatal(err)
	}
	if got, err := cordon.Receive(); !reflect.DeepEqual(got, request) || cordon.TakeFDs() != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := cordon.Receive(); !errors.Is(err, ErrProtocol) {
		t.Errorf("got %v", err)
	}
}

func FuzzReceive(f *testing.F) {
	f.Add([]byte("\x03\x00\x00\x00\x06\x01\x01x"))
	f.Add([]byte("\x03\x00\x00\x00\x06\x01\x7fx"))
	f.Add([]byte("\x0b\x00\x00\x00\x04\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Add([]byte("\x09\x00\x00\x00\x08"))
	f.Fuzz(func(t *testing.T, data []byte) {
		cordon, worker := pair(t)
		_, err := unix.Write(worker.fd, data[:min(len(data), 4096)])
		for err = errors.Join(err, unix.Shutdown(worker.fd, unix.SHUT_WR)); err == nil; {
			_, err = cordon.Receive()
		}
		if !errors.Is(err, io.EOF) && !errors.Is(err, ErrProtocol) {
			t.Fatal(err)
		}
	})
}
