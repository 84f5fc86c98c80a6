// Package program finds the programs that Cordon is installed with.
package program

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/sandbox"
)

// Find returns the absolute path of the program: the one given, or that in the
// variable, or the one of that name beside this program, or on PATH.
func Find(path, variable, name string) (string, error) {
	if path = cmp.Or(path, os.Getenv(variable)); path == "" {
		self, err := os.Executable()
		if path = filepath.Join(filepath.Dir(self), name); err == nil && unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		path = name
	}
	path, err := exec.LookPath(path)
	if err != nil {
		return "", fmt.Errorf("%w: %w; put %s beside cordon or on PATH, or name it in %s", sandbox.ErrUnavailable, err, name, variable)
	}
	return filepath.Abs(path)
}
