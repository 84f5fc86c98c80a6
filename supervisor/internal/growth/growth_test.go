package growth_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon-run/cordon/supervisor/internal/artifact"
	"github.com/cordon-run/cordon/supervisor/internal/output"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// policyText has rules of each kind, many of them for one program.
func policyText(rules int) string {
	kinds := []string{"deny: Bash(git sub%d *)", "allow: Bash(tool%d *)", "ask: Bash(* --flag%d *)", "deny: Read(dir%d/**)", "ask: Edit(**/*.x%d)"}
	return "version: 1\nrules:\n" + numbered(rules, func(i int) string { return fmt.Sprintf("  - "+kinds[i%len(kinds)]+"\n", i) })
}

func classifier(b *testing.B, text string) *policy.Classifier {
	p, err := policy.Parse("policy.yaml", []byte(text))
	must(b, err)
	c, err := policy.NewClassifier(p)
	must(b, err)
	return c
}

func BenchmarkLoad(b *testing.B) {
	load := func(b *testing.B, text string) func() { return func() { classifier(b, text) } }
	measure(b, "rules", 500, func(b *testing.B, n int) func() { return load(b, policyText(n)) })
	measure(b, "one-line", 500, func(b *testing.B, n int) func() {
		return load(b, `{"version": 1, "rules": [`+numbered(n, func(i int) string { return fmt.Sprintf(`{"deny": "Bash(é%d *)"}, `, i) })+`{"ask": "Bash(a)"}]}`)
	})
	measure(b, "lint", 500, func(b *testing.B, n int) func() {
		c := classifier(b, policyText(n))
		return func() { c.Lint() }
	})
	measure(b, "tests", 500, func(b *testing.B, n int) func() {
		return load(b, policyText(100)+"tests:\n"+numbered(n, func(i int) string { return fmt.Sprintf("  - {call: Bash(ls %d), expect: allow}\n", i) }))
	})
	measure(b, "hosts", 500, func(b *testing.B, n int) func() {
		return load(b, "version: 1\negress:\n  hosts:\n"+numbered(n, func(i int) string { return fmt.Sprintf("    h%d.test: 127.0.0.1\n", i) })+
			"  allow:\n"+numbered(n, func(i int) string { return fmt.Sprintf("    - h%d.test\n", i) }))
	})
}

func BenchmarkDecide(b *testing.B) {
	decide := func(b *testing.B, rules int, script string) func() {
		c := classifier(b, policyText(rules))
		return func() {
			for range 20 {
				// A script past a bound would be cheap, and is not allowed.
				if d := c.Decide(policy.Call{Tool: "Bash", Script: script}); d.Action != policy.Allow {
					b.Fatal(d.Reason)
				}
			}
		}
	}
	const usual = "git status && cat a.txt | grep -v x >b.txt\n"
	measure(b, "rules", 500, func(b *testing.B, n int) func() { return decide(b, n, usual) })
	measure(b, "commands", 30, func(b *testing.B, n int) func() { return decide(b, 100, strings.Repeat(usual, n)) })
	measure(b, "words", 500, func(b *testing.B, n int) func() {
		return decide(b, 100, "git add"+numbered(n, func(i int) string { return fmt.Sprint(" src/f", i) }))
	})
	measure(b, "variables", 100, func(b *testing.B, n int) func() {
		return decide(b, 100, numbered(n, func(i int) string { return fmt.Sprintf("v%d=x; (echo $v%[1]d)\n", i) }))
	})
	measure(b, "here-document", 500, func(b *testing.B, n int) func() {
		return decide(b, 100, "cat >f <<EOF\n"+strings.Repeat(usual, n)+"EOF\n")
	})
	measure(b, "nesting", 3, func(b *testing.B, n int) func() {
		return decide(b, 100, strings.Repeat("if true; then ", n)+usual+strings.Repeat("fi\n", n))
	})
}

func BenchmarkCapture(b *testing.B) {
	capture := func(b *testing.B, limit, size int) func() {
		store, piece := artifact.Open(b.TempDir(), artifact.Limits{}), []byte(strings.Repeat("é\xff line\n", 100))
		return func() {
			c := output.NewCapture(limit, 64<<20, store)
			for c.Len() < int64(size) {
				_, err := c.Write(piece)
				must(b, err)
			}
			must(b, c.Finish(limit).Err)
		}
	}
	measure(b, "bytes", 3<<20, func(b *testing.B, n int) func() { return capture(b, 30_000, n) })
	measure(b, "shown", 300_000, func(b *testing.B, n int) func() { return capture(b, n, 3*n) })
}
