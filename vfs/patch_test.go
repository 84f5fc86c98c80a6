package vfs_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/vfs"
)

func TestPatchMatchesGit(t *testing.T) {
	const setup = `seq 100 >edit; seq 5 >gone; seq 7 >old; printf a >bare; touch mode 'a b' empty; ln -s x link; echo t >type;`
	const change = `sed -i '10s/$/x/; 14d; 60s/^/y/' edit; rm gone empty type; mv old new; printf b >bare; chmod +x mode new
		echo x >'a b'; echo q >"$(printf 'q"\t\303\251')"; ln -sf y link; ln -s t type;`
	f := prepare(t, setup+commitAll).open(vfs.Live)
	want := f.sandbox(change + "git add -A; git diff --cached --full-index -M100%")
	if got := strings.TrimSpace(f.patch()); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestPatchRoundTrip(t *testing.T) {
	for name, c := range map[string]struct{ setup, change, has string }{
		"binary":         {"head -c 99999 /dev/urandom >a; printf '\\0' >b; echo t >c", "echo x >>a; rm b; printf '\\0\\1' >c; printf '\\0x' >d", "GIT binary patch"},
		"crlf":           {`printf 'a\r\nb\r\nc' >f`, `printf 'a\r\nB\r\nc\r\n' >f`, "+B\r\n"},
		"emptied":        {"echo a >f; touch g", ": >f; echo b >g; touch h", "new file mode"},
		"renamed folder": {"mkdir -p d/e; echo a >d/x; echo a >d/e/y", "mv d n", "rename from d/e/y\nrename to n/e/y"},
		"type changes":   {"mkdir d; echo a >d/f; echo b >f; ln -s d l", "rm -r d f l; echo c >d; mkdir f l; echo d >f/x; echo e >l/x", "deleted file mode 120000"},
		"odd names":      {"true", `for n in ' a' 'b ' '-c' 'd\e' "$(printf 'f\ng\377')" 'h b/i'; do mkdir -p ./'h b'; echo x >"./$n"; done`, `"b/f\ng\377"`},
		"huge text":      {"seq 1500000 >f", "echo x >>f", "GIT binary patch"},
		"all alike":      {"yes 'a\nb' | head -100000 >f", "yes 'b\nb\na' | head -100000 >f", "@@"},
		"shuffled":       {"seq 50000 >f", "sort -r f -o f", "@@"},
	} {
		t.Run(name, func(t *testing.T) {
			f := prepare(t, c.setup).open(vfs.Live)
			f.sandbox(c.change)
			if patch := f.wantRoundTrip(); !strings.Contains(patch, c.has) {
				t.Errorf("the patch lacks %q:\n%.2000s", c.has, patch)
			}
		})
	}
}

func TestPatchOfManySmallEditsIsSmall(t *testing.T) {
	f := prepare(t, "seq 20000 >f").open(vfs.Live)
	f.sandbox("sed -i 's/00$/xx/' f")
	if removed := strings.Count(f.wantRoundTrip(), "\n-") - 1; removed != 200 {
		t.Errorf("%d lines are removed, want 200", removed)
	}
}

func TestPatchInASHA256Repository(t *testing.T) {
	f := prepare(t, `printf '\0a' >f; git init -q --object-format=sha256`).open(vfs.Live)
	f.sandbox(`printf '\0b' >f`)
	f.wantRoundTrip()
}

func TestPatchRefusesHugeFiles(t *testing.T) {
	f := prepare(t, "").open(vfs.Live)
	f.sandbox("truncate -s 1T huge")
	wantError(t, f.Diff(io.Discard), `"huge"`, "too large")
}

func TestPatchReportsWriteErrors(t *testing.T) {
	f := prepare(t, "").open(vfs.Live)
	f.sandbox("echo x >f")
	r, w := io.Pipe()
	must(t, r.Close())
	if err := f.Diff(w); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
