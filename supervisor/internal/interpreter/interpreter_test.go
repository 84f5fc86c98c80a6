package interpreter

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestJavaScriptIsFoundOrExplained(t *testing.T) {
	dir := t.TempDir()
	module := filepath.Join(dir, javaScript)
	if err := os.WriteFile(module, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	t.Setenv("PATH", "")
	for _, c := range []struct{ js, guest, want, failure string }{
		{js: javaScript, want: module},
		{guest: filepath.Join(dir, "cordon-guest"), want: module},
		{js: "missing", guest: filepath.Join(dir, "cordon-guest"), failure: "CORDON_JS must name"},
		{js: dir, failure: "not a regular file"},
		// The current folder is no place to look.
		{failure: "make build"},
	} {
		t.Setenv("CORDON_JS", c.js)
		t.Setenv("CORDON_GUEST", c.guest)
		got, err := JavaScript()
		if got != c.want || (err != nil) != (c.failure != "") || err != nil && !strings.Contains(err.Error(), c.failure) {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}
