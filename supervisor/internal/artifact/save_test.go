package artifact

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestSaveWritesThroughNoLink(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, Save("out", "real/deep/f", strings.NewReader("saved"), 0o666))
	must(t, os.WriteFile("victim", []byte("precious"), 0o600))
	must(t, os.Symlink("../victim", "out/soft"))
	must(t, os.Link("victim", "out/hard"))
	must(t, os.Symlink("..", "out/up"))
	must(t, os.Symlink("real", "out/inner"))

	for _, rel := range []string{"soft", "hard", strings.Repeat("n", 255)} {
		must(t, Save("out", rel, strings.NewReader("new"), 0o666))
		wantFile(t, "out/"+rel, "new")
	}
	absolute, err := filepath.Abs("victim")
	must(t, err)
	for _, rel := range []string{"up/victim", "inner/deep/f", "../victim", absolute, "", ".", "real", "hard/x"} {
		if err := Save("out", rel, strings.NewReader("new"), 0o666); err == nil {
			t.Errorf("%q was saved", rel)
		}
	}
	if Save("out", "real/deep/f", iotest.ErrReader(io.ErrClosedPipe), 0o666) == nil {
		t.Error("a failed read was saved")
	}
	wantFile(t, "victim", "precious")
	wantFile(t, "out/real/deep/f", "saved")
	for _, pattern := range []string{"out/.cordon-*", "out/real/deep/.cordon-*"} {
		if left, _ := filepath.Glob(pattern); left != nil {
			t.Errorf("left behind: %v", left)
		}
	}
}
