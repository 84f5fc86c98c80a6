package filetool

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/guest/internal/account"
	"github.com/cordon-run/cordon/guest/wire"
)

var (
	userNames  = sync.OnceValue(func() map[uint32]string { return account.Names("/etc/passwd") })
	groupNames = sync.OnceValue(func() map[uint32]string { return account.Names("/etc/group") })
)

func entryAt(path string) (*wire.FileEntry, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	// JSON has no year past 9999, and a file may.
	modified := time.Unix(min(max(info.ModTime().Unix(), 0), 253402300799), int64(info.ModTime().Nanosecond())).UTC()
	e := &wire.FileEntry{Path: path, Mode: info.Mode(), Size: info.Size(), Modified: modified}
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		e.Owner = cmp.Or(userNames()[st.Uid], strconv.FormatUint(uint64(st.Uid), 10))
		e.Group = cmp.Or(groupNames()[st.Gid], strconv.FormatUint(uint64(st.Gid), 10))
	}
	if target, err := followLinks(path); err == nil && target != path {
		e.Target = filepath.Clean(target)
	}
	for _, name := range labelNames(path) {
		value := make([]byte, 64<<10)
		if n, err := unix.Lgetxattr(path, wire.LabelPrefix+name, value); err == nil {
			if e.Labels == nil {
				e.Labels = map[string]string{}
			}
			e.Labels[name] = string(value[:n])
		}
	}
	return e, nil
}

func labelNames(path string) (names []string) {
	size, _ := unix.Llistxattr(path, nil) // Not every file system has them.
	if size <= 0 {
		return nil
	}
	list := make([]byte, size)
	size, _ = unix.Llistxattr(path, list)
	for attribute := range strings.SplitSeq(string(list[:max(size, 0)]), "\x00") {
		if name, ok := strings.CutPrefix(attribute, wire.LabelPrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// relabel leaves a file with these labels and no others.
func relabel(path string, labels map[string]string) (err error) {
	for _, name := range labelNames(path) {
		err = cmp.Or(err, unix.Removexattr(path, wire.LabelPrefix+name))
	}
	for name, value := range labels {
		err = cmp.Or(err, unix.Setxattr(path, wire.LabelPrefix+name, []byte(value), 0))
	}
	return err
}

// isStaging reports the name under which a file waits until all of it is written.
func isStaging(name string) bool {
	digits, ok := strings.CutPrefix(name, ".cordon-")
	return ok && len(digits) == 16 && strings.Trim(digits, "0123456789abcdef") == ""
}
