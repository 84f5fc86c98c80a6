//go:build !linux

package relay

import (
	"errors"
	"net"
	"syscall"
)

const pipeSize = 0

// Pipes is empty where there is no splice.
type Pipes struct{}

// Close does nothing.
func (*Pipes) Close() {}

func rawConn(net.Conn) syscall.RawConn { return nil }

func (*Copy) readReady() ([]byte, error) { return nil, errors.ErrUnsupported }

func (*Copy) splice(int) (bool, error) { return false, nil }
