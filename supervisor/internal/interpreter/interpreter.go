// Package interpreter finds the interpreter that Cordon builds for the wasm tier.
package interpreter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

const javaScript = "cordon-js.wasm"

// JavaScript returns the absolute path of the JavaScript interpreter, a WASI
// module that runs its standard input. It is $CORDON_JS, or lies beside this
// program or beside cordon-guest.
func JavaScript() (path string, err error) {
	if path := os.Getenv("CORDON_JS"); path != "" {
		if path, err = regular(path); err != nil {
			return "", fmt.Errorf("CORDON_JS must name the JavaScript interpreter, %s: %w", javaScript, err)
		}
		return path, nil
	}
	self, _ := os.Executable() // A program that is not found has no neighbours.
	onPath, _ := exec.LookPath("cordon-guest")
	for _, program := range []string{self, os.Getenv("CORDON_GUEST"), onPath} {
		if program == "" {
			continue
		}
		if path, err := regular(filepath.Join(filepath.Dir(program), javaScript)); !errors.Is(err, fs.ErrNotExist) {
			return path, err
		}
	}
	return "", fmt.Errorf("the JavaScript interpreter is missing: put %s, which \"make build\" writes to bin/, beside cordon, or name it in CORDON_JS", javaScript)
}

func regular(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	return filepath.Abs(path)
}
