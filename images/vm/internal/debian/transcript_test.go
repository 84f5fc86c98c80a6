package debian

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestTranscript(t *testing.T) {
	flood := strings.Repeat("Unpacking a package ...\n", 50)
	for _, c := range []struct{ name, output, want string }{
		{
			"unknown package",
			flood + "E: Unable to locate package jqq\nE: setup failed: E: apt-get --yes install jqq failed\n" + flood,
			"  E: Unable to locate package jqq",
		},
		{
			"failing script",
			flood + "a\nb\nc\ninitdb: cannot be run as root\ndpkg: error processing package db (--configure):\n" + flood,
			"  a\n  b\n  c\n  initdb: cannot be run as root\n  dpkg: error processing package db (--configure):",
		},
		{"no error line", flood + "Killed", strings.Repeat("  Unpacking a package ...\n", linesKept-1) + "  Killed"},
	} {
		var said []string
		log := &transcript{say: func(step string) { said = append(said, step) }}
		if _, err := io.Copy(log, iotest.OneByteReader(strings.NewReader("I: running apt-get update...\n"+c.output))); err != nil {
			t.Fatal(err)
		}
		if got := log.telling(); got != c.want || !slices.Equal(said, []string{"reading the package lists"}) {
			t.Errorf("%s: said %q, and then\n%s\nwant\n%s", c.name, said, got, c.want)
		}
	}
}
