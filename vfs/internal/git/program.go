package git

import "golang.org/x/sys/unix"

// Program returns the path of the system's git. PATH is not searched: it may
// lead into a workspace, to a program that a sandbox wrote.
func Program() string {
	paths := []string{"/usr/bin/git", "/usr/local/bin/git", "/run/current-system/sw/bin/git"}
	for _, path := range paths {
		if unix.Access(path, unix.X_OK) == nil {
			return path
		}
	}
	return paths[0]
}
