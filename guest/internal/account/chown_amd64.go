package account

import "golang.org/x/sys/unix"

var olderChowns = []uint32{unix.SYS_CHOWN, unix.SYS_LCHOWN}
