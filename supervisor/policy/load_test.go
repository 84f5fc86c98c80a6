package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"
)

func writtenFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o640); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFindFiles(t *testing.T) {
	asks, denies := writtenFile(t, "version: 1\ndefault: ask\n"), writtenFile(t, "version: 1\ndefault: deny\n")
	empty, dir := writtenFile(t, ""), t.TempDir()
	none, dangling := dir+"/none", dir+"/link"
	if err := os.Symlink(none, dangling); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ named, user, ceiling, want string }{
		{"", none, none, "allow"}, {"", "", none, "allow"}, {"", asks + "/x", none, "allow"},
		{"", asks, none, "ask"}, {denies, empty, none, "deny"},
		{none, asks, none, "no such policy"}, {empty, asks, none, "is empty"}, {dir, asks, none, "is a folder"},
		{"", empty, none, "is empty"}, {"", dangling, none, "leads nowhere"},
		{asks, none, empty, "is empty"}, {asks, none, dangling, "leads nowhere"}, {asks, none, dir, "is a folder"},
		{"/dev/zero", none, none, "over 1 MiB"},
	} {
		p, ceiling, err := findFiles(c.named, c.user, c.ceiling)
		if ceiling != nil || string(p.Default) != c.want && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v gives %q, %v, %v", c, p.Default, ceiling, err)
		}
	}
	_, ceiling, err := findFiles("", none, denies)
	if err != nil || !reflect.DeepEqual(ceiling, &Policy{Default: Deny, File: denies}) {
		t.Errorf("the ceiling is %+v, %v", ceiling, err)
	}
	if _, err := Load(none); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v hides its cause", err)
	}
}

func TestUserFileIsNeverRelative(t *testing.T) {
	for _, c := range [][3]string{{"/x", "/h", "/x/cordon/policy.yaml"}, {".", "/h", "/h/.config/cordon/policy.yaml"}, {"", ".", ""}} {
		t.Setenv("XDG_CONFIG_HOME", c[0])
		t.Setenv("HOME", c[1])
		if got := UserFile(); got != c[2] {
			t.Errorf("%q gives %q", c, got)
		}
	}
}

func TestLoadFromPipes(t *testing.T) {
	fifo := t.TempDir() + "/fifo"
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(fifo); !strings.Contains(fmt.Sprint(err), "is empty") {
		t.Errorf("without a writer: %v", err)
	}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	path := fmt.Sprint("/dev/fd/", r.Fd())
	if _, err := readPolicyFile(path, time.Millisecond); !strings.Contains(fmt.Sprint(err), "did not end") {
		t.Errorf("with a writer that never ends: %v", err)
	}
	go func() {
		fmt.Fprint(w, "version: 1\ndefault: ask\n")
		w.Close()
	}()
	if p, err := Load(path); p.Default != Ask {
		t.Errorf("with a writer that ends: %v", err)
	}
}
