//go:build !amd64

package cpu

import "time"

// counter is what an emulator counts on a host that has no such register.
func counter() uint64 { return uint64(time.Now().UnixNano()) }
