package runner

import (
	"bytes"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A procFS is a sandbox's /proc, read from the host. Processes come and go
// while it is read, so whatever cannot be read counts for nothing.
type procFS struct{ fd int }

type process struct {
	pid      string
	resident int64
}

func (p *procFS) read(name string, buf []byte) []byte {
	fd, err := unix.Openat(p.fd, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	n, _ := unix.Read(fd, buf)
	return buf[:max(n, 0)]
}

// list returns the numbered entries of a folder.
func (p *procFS) list(name string) (numbers []string) {
	fd, err := unix.Openat(p.fd, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if name[0] >= '0' && name[0] <= '9' {
			numbers = append(numbers, name)
		}
	}
	return numbers
}

// processes lists the workload's living processes, and counts every task.
func (p *procFS) processes() (list []process, tasks int) {
	buf := make([]byte, 1024)
	for _, pid := range p.list(".") {
		stat := p.read(pid+"/stat", buf)
		// Counted from the state, which follows the name.
		const threadsField, residentField = 17, 21
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= residentField {
			continue
		}
		threads, _ := strconv.Atoi(fields[threadsField])
		pages, _ := strconv.ParseInt(fields[residentField], 10, 64)
		tasks += threads
		switch {
		case pid == "1":
		case fields[0] != "Z":
			list = append(list, process{pid, pages * int64(os.Getpagesize())})
		case threads > 1:
			// The first thread has ended, and the others hold the memory.
			if others := p.list(pid + "/task"); len(others) > 1 {
				list = append(list, process{pid + "/task/" + others[1], 1 << 40})
			}
		}
	}
	return list, tasks
}

// proportional returns a process's share of private and of shared memory.
func (p *procFS) proportional(of process) (anon, shmem int64) {
	buf := make([]byte, 4096)
	if rollup := p.read(of.pid+"/smaps_rollup", buf); len(rollup) > 0 {
		return kibibytes(rollup, "Pss_Anon:") + kibibytes(rollup, "SwapPss:"), kibibytes(rollup, "Pss_Shmem:")
	}
	status := p.read(of.pid+"/status", buf)
	return kibibytes(status, "RssAnon:") + kibibytes(status, "VmSwap:"), kibibytes(status, "RssShmem:")
}

func kibibytes(file []byte, key string) int64 {
	_, rest, _ := bytes.Cut(file, []byte("\n"+key))
	value, _, _ := bytes.Cut(rest, []byte("kB"))
	n, _ := strconv.ParseInt(string(bytes.TrimSpace(value)), 10, 64)
	return n << 10
}

// unlinked sums the open files that have no name: on disk, and made by memfd_create.
func (p *procFS) unlinked(processes []process) (disk, memory int64) {
	seen := map[[2]uint64]bool{}
	target := make([]byte, 16)
	for _, process := range processes {
		for _, fd := range p.list(process.pid + "/fd") {
			name := process.pid + "/fd/" + fd
			var st unix.Stat_t
			if unix.Fstatat(p.fd, name, &st, 0) != nil || st.Nlink > 0 || st.Mode&unix.S_IFMT != unix.S_IFREG || seen[[2]uint64{st.Dev, st.Ino}] {
				continue
			}
			seen[[2]uint64{st.Dev, st.Ino}] = true
			n, _ := unix.Readlinkat(p.fd, name, target)
			switch link := string(target[:max(n, 0)]); {
			case strings.HasPrefix(link, "/memfd:"):
				memory += st.Blocks * 512
			case !strings.HasPrefix(link, "/dev/shm/"):
				disk += st.Blocks * 512
			}
		}
	}
	return disk, memory
}

func (p *procFS) kill(pid string) bool {
	pid, _, _ = strings.Cut(pid, "/")
	fd, err := unix.Openat(p.fd, pid, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0) == nil
}
