// Package mask takes secrets out of text, and leaves a shell command's syntax as
// it was. It runs in linear time and has nothing to set up.
package mask

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Placeholder stands for a secret. It means nothing to a shell or in a pattern.
const Placeholder = "__MASKED__"

const (
	minSecret = 4
	// minStart is how much of a secret is still hidden where a message cut it short.
	minStart = 8
)

// Secrets is an immutable set of values to hide. The zero value is empty.
type Secrets struct{ values []string }

// With returns s and more, each also as it looks quoted, in a URL and in base64.
func (s *Secrets) With(more ...string) *Secrets {
	if len(more) == 0 {
		return s
	}
	values := slices.Clone(s.values)
	for _, secret := range more {
		// One that was read from a file ends in a newline.
		if secret = strings.TrimSpace(secret); len(secret) >= minSecret {
			quoted := strconv.Quote(secret)
			values = append(values, secret, quoted[1:len(quoted)-1], strings.ReplaceAll(secret, "'", `'\''`),
				url.QueryEscape(secret), base64.RawStdEncoding.EncodeToString([]byte(secret)))
		}
	}
	slices.Sort(values)
	return &Secrets{slices.Compact(values)}
}

// A span is text[from:to].
type span struct{ from, to int }

// Hide returns text without the known secrets and without what looks like one,
// and the pieces that it took out. If text is one of a program's arguments,
// before is the argument before it.
func (s *Secrets) Hide(before, text string) (hidden string, found []string) {
	spans := append(s.find(text), recognise(text)...)
	if isSecretFlag(before) && text != "" && text[0] != '-' {
		spans = append(spans, span{0, len(text)})
	} else if colon := strings.IndexByte(text, ':'); isUserFlag(before) && colon >= 0 && isPassword(text[colon+1:]) {
		spans = append(spans, span{colon + 1, len(text)})
	}
	if len(spans) == 0 {
		return text, nil
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	var out strings.Builder
	done := 0
	for i, sp := range spans {
		if i == 0 || sp.from > done {
			out.WriteString(text[done:sp.from])
			out.WriteString(Placeholder)
		}
		found = append(found, text[sp.from:sp.to])
		done = max(done, sp.to)
	}
	out.WriteString(text[done:])
	return out.String(), found
}

func (s *Secrets) find(text string) (spans []span) {
	for _, secret := range s.values {
		start := secret[:min(len(secret), minStart)]
		for at := 0; ; {
			i := strings.Index(text[at:], start)
			if i < 0 {
				break
			}
			at += i
			n := len(start)
			for n < len(secret) && at+n < len(text) && text[at+n] == secret[n] {
				n++
			}
			if rest := text[at+n:]; n == len(secret) || strings.HasPrefix(rest, "…") || strings.HasPrefix(rest, "...") {
				spans = append(spans, span{at, at + n})
				at += n
			} else {
				at++
			}
		}
	}
	return spans
}
