// Package account moves a process of the workload between the sandbox's users.
// That is a convenience and no boundary: whoever may be one may be any.
package account

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An Account is a line of /etc/passwd.
type Account struct {
	Name, Home string
	UID, GID   int
}

// Root needs no line.
var Root = Account{Name: "root", Home: "/root"}

func lines(file string) (all [][]string) {
	data, _ := os.ReadFile(file) // An image may have none.
	for line := range strings.Lines(string(data)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) >= 3 {
			all = append(all, fields)
		}
	}
	return all
}

// Names maps the ids of /etc/passwd or /etc/group to their names.
func Names(file string) map[uint32]string {
	names := map[uint32]string{}
	for _, fields := range lines(file) {
		if id, err := strconv.ParseUint(fields[2], 10, 32); err == nil && names[uint32(id)] == "" {
			names[uint32(id)] = fields[0]
		}
	}
	return names
}

func find(name string) (Account, error) {
	if name == Root.Name {
		return Root, nil
	}
	for _, fields := range lines("/etc/passwd") {
		if len(fields) >= 6 && (fields[0] == name || "#"+fields[2] == name) {
			uid, badUser := strconv.Atoi(fields[2])
			gid, badGroup := strconv.Atoi(fields[3])
			return Account{fields[0], fields[5], uid, gid}, errors.Join(badUser, badGroup)
		}
	}
	return Account{}, fmt.Errorf("unknown user %s", name)
}

// Become gives this process the account's ids. In a sandbox with one id, which
// owns every file that can be written, it changes nothing and reports false.
func (a Account) Become() (changed bool, err error) {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil || sets[0].Effective&(1<<unix.CAP_SETUID) == 0 {
		return false, err
	}
	return true, errors.Join(syscall.Setgroups([]int{a.GID}), syscall.Setresgid(a.GID, a.GID, a.GID), syscall.Setresuid(a.UID, a.UID, a.UID))
}

// feignRoot has the kernel tell this thread, and what it becomes, that it is
// root, and that changes of owner and user are made. Installers insist on both.
func feignRoot() error {
	program := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // The call's number.
	calls := append([]uint32{
		unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID, unix.SYS_GETEGID, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_SETGROUPS,
		unix.SYS_SETUID, unix.SYS_SETREUID, unix.SYS_SETRESUID, unix.SYS_SETGID, unix.SYS_SETREGID, unix.SYS_SETRESGID,
	}, olderChowns...)
	for i, call := range calls {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jt: uint8(len(calls) - i)})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO})
	filter := &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(filter))); errno != 0 {
		return errno
	}
	return nil
}
