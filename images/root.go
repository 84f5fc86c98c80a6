package images

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/images/oci"
)

// maxSetting bounds each of an image's files that the host reads.
const maxSetting = 1 << 20

// A Root is what the host needs to know of an OCI image before a sandbox starts in it.
type Root struct {
	// ID is the digest of its configuration, and so stands for its files too.
	Name, ID string
	// Dir holds the image's files, and is empty for FurnishedHost. Owned says that they have the image's owners.
	Dir   string
	Owned bool
	User  User
	// Shell is the path of bash, or else of sh, or else empty.
	Shell string

	env  []string
	home string
	// accounts are the files that a furnished image needs for its user.
	furnished bool
	accounts  []File
	sudo      File
}

// Inspect finds an image's user and shell.
func Inspect(image *oci.Image) (_ *Root, err error) {
	r := &Root{Name: oci.Familiar(image.Name), ID: image.ID, Owned: image.Owned, env: image.Env}
	if r.Dir, err = filepath.EvalSymlinks(image.Root); err != nil {
		return nil, fmt.Errorf("open the image %s: %w", r.Name, err)
	}
	passwd, errUsers := r.read("/etc/passwd")
	group, errGroups := r.read("/etc/group")
	if err = errors.Join(errUsers, errGroups); err == nil {
		r.User, r.home, err = findUser(image.User, passwd, group)
	}
	if err != nil {
		return nil, fmt.Errorf("the image %s cannot run: %w", r.Name, err)
	}
	r.Shell = cmp.Or(r.findProgram("bash"), r.findProgram("sh"))
	return r, nil
}

// open takes links as the sandbox would, so none leads to the host's files.
func (r *Root) open(name string, resolve uint64) (fd int, st unix.Stat_t, err error) {
	top, err := unix.Open(r.Dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, st, err
	}
	defer unix.Close(top)
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_XDEV | resolve}
	for err = unix.EAGAIN; errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR); {
		fd, err = unix.Openat2(top, name, how)
	}
	if err == nil {
		if err = unix.Fstat(fd, &st); err != nil {
			unix.Close(fd)
		}
	}
	return fd, st, err
}

// stat returns the zero value for a path that leads nowhere.
func (r *Root) stat(name string, resolve uint64) unix.Stat_t {
	fd, st, err := r.open(name, resolve)
	if err != nil {
		return unix.Stat_t{}
	}
	unix.Close(fd)
	return st
}

func (r *Root) isDir(name string) bool { return r.stat(name, 0).Mode&unix.S_IFMT == unix.S_IFDIR }

// read returns nothing for what is not a regular file.
func (r *Root) read(name string) (string, error) {
	fd, st, err := r.open(name, 0)
	if err != nil {
		return "", nil //nolint:nilerr // The sandbox would not find it either.
	}
	defer unix.Close(fd)
	if st.Mode&unix.S_IFMT != unix.S_IFREG {
		return "", nil
	} else if st.Size > maxSetting {
		return "", fmt.Errorf("its %s is larger than 1 MiB", name)
	}
	f, err := os.Open(fmt.Sprint("/proc/self/fd/", fd))
	if err != nil {
		return "", fmt.Errorf("read its %s: %w", name, errors.Unwrap(err))
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	return string(data), err
}

func (r *Root) setting(name string) string {
	for _, pair := range slices.Backward(r.env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func (r *Root) findProgram(name string) string {
	for dir := range strings.SplitSeq(r.setting("PATH")+":"+defaultPath, ":") {
		file := path.Join(dir, name)
		if mode := r.stat(file, 0).Mode; path.IsAbs(dir) && mode&unix.S_IFMT == unix.S_IFREG && mode&0o111 != 0 {
			return file
		}
	}
	return ""
}
