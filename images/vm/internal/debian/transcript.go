package debian

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// A transcript reads the output of mmdebstrap and apt. It reports the steps, and
// keeps what would explain a failure.
type transcript struct {
	say     func(string)
	partial []byte
	// faults are the first lines that look like errors, and tail the last of any kind.
	faults, tail []string
}

const linesKept = 12

var steps = map[string]string{
	"I: running apt-get update":        "reading the package lists",
	"I: downloading packages with apt": "downloading the essential packages",
	"I: installing essential packages": "installing the essential packages",
	"I: installing remaining packages": "downloading and installing the other packages",
	"I: creating tarball":              "writing the file system",
}

var (
	fault = regexp.MustCompile(`^(E: |Err:|W: GPG|dpkg: error|dpkg-deb: error| installed .* returned error| \S+ : (Pre)?Depends: | \S+ : Conflicts: )|No space left`)
	// mmdebstrap follows each error with the long command that gave it.
	echo = regexp.MustCompile(`^E: (setup failed|mmdebstrap failed|(env |chroot |apt-get ).* failed)`)
)

func (t *transcript) Write(p []byte) (int, error) {
	t.partial = append(t.partial, p...)
	for {
		line, rest, whole := bytes.Cut(t.partial, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		t.read(strings.TrimRight(string(line), "\r "))
		t.partial = rest
	}
}

func (t *transcript) read(line string) {
	for start, step := range steps {
		if strings.HasPrefix(line, start) {
			t.say(step)
		}
	}
	if line == "" {
		return
	}
	// apt gives the reason for a failed download on the next line.
	reason := len(t.tail) > 0 && strings.HasPrefix(t.tail[len(t.tail)-1], "Err:")
	if (reason || fault.MatchString(line)) && !echo.MatchString(line) && len(t.faults) < linesKept && !slices.Contains(t.faults, line) {
		// A package's script says what is wrong before dpkg says that it failed.
		if len(t.faults) == 0 && strings.HasPrefix(line, "dpkg: error") {
			t.faults = slices.Clone(t.tail[max(0, len(t.tail)-4):])
		}
		t.faults = append(t.faults, line)
	}
	t.tail = append(t.tail[max(0, len(t.tail)-linesKept+1):], line)
}

func (t *transcript) telling() string {
	t.read(string(t.partial))
	t.partial = nil
	lines := t.faults
	if len(lines) == 0 {
		lines = t.tail
	}
	return "  " + strings.Join(lines, "\n  ")
}
