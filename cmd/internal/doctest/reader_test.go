package doctest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cordon-run/cordon/sandbox/sandboxtest"
	"github.com/cordon-run/cordon/vfs"
)

var binaries = sync.OnceValues(sandboxtest.Binaries)

// project has the files that the examples take for granted.
var project = map[string]string{
	"Makefile":      "test:\n\techo passed >log\nfmt:\n\techo formatted >log\n",
	"main.go":       "package main\nfunc main() { old() }\n",
	"report.sh":     "#!/bin/sh\nmkdir out; echo report >out/report.txt\n",
	"install-hooks": "#!/bin/sh\necho true >.git/hooks/pre-commit\n",
	"check-call":    "#!/bin/sh\n",
	"page.html":     "<button>Get</button>\n",
	"team.yaml":     "version: 1\n",
	"draft.yaml":    "version: 1\n",
	// Its _start returns at once.
	"prog.wasm": "\x00asm\x01\x00\x00\x00\x01\x04\x01\x60\x00\x00\x03\x02\x01\x00\x05\x03\x01\x00\x01" +
		"\x07\x13\x02\x06_start\x00\x00\x06memory\x02\x00\x0a\x04\x01\x02\x00\x0b",
}

// A reader has a home folder with the project in it, and the built cordon on PATH.
type reader struct {
	*testing.T
	dir string
	env []string
}

func newReader(t *testing.T) reader {
	bin, err := binaries()
	check(t, err)
	gofmt, err := exec.LookPath("gofmt")
	check(t, err)
	home := t.TempDir()
	t.Cleanup(func() { check(t, vfs.RemoveAll(home)) })
	r := reader{t, home + "/project", []string{"HOME=" + home, "PATH=" + bin + ":" + filepath.Dir(gofmt) + ":/usr/bin:/bin", "NPM_TOKEN=none"}}
	check(t, os.Mkdir(r.dir, 0o755))
	for name, content := range project {
		check(t, os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o755))
	}
	return r
}

// sh runs a script in which every command must succeed, and returns its output.
func (r reader) sh(script, input string) (string, error) {
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Minute) // Only for one that hangs.
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.dir, r.env, 20*time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	err := cmd.Run()
	if strings.Contains(stderr.String(), "cannot run the tier") {
		sandboxtest.Skip(r.T, stderr.String())
	} else if err != nil {
		return "", fmt.Errorf("%w\n%s%s", err, &stdout, &stderr)
	}
	return stdout.String(), nil
}
