package guest

import (
	"io"
	"strings"

	"golang.org/x/sys/unix"
)

// refresh is wire.RefreshArg. The file server cannot tell the kernel to drop a
// name: that waits for lookups in its folder, whose replies would come after.
func refresh(input io.Reader) error {
	paths, err := io.ReadAll(input)
	for path := range strings.SplitSeq(string(paths), "\x00") {
		// The kernel asks afresh about a name that is to be made. A folder cannot be linked, so none is.
		_ = unix.Link("/", path)
		_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW|unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, new(unix.Statx_t))
	}
	return err
}
