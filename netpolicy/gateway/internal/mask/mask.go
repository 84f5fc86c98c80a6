// Package mask overwrites secrets with as many asterisks, so that lengths and offsets stay true.
package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A Set holds the texts to mask.
type Set [][]byte

// minEncoded keeps a short secret's Base64 from matching by chance.
const minEncoded = 8

// With returns a set that also has a secret: as it is, and as URLs, JSON, HTML and Base64 usually spell it.
func (s Set) With(secret string) Set {
	quoted, _ := json.Marshal(secret) // A string cannot fail.
	inJSON := string(quoted[1 : len(quoted)-1])
	forms := []string{
		secret, url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret),
		inJSON, strings.ReplaceAll(inJSON, "/", `\/`), strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(secret),
	}
	for offset := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			// Only the digits that do not depend on the text around it.
			digits := encoding.EncodeToString(append(make([]byte, offset), secret...))
			if first, end := (offset*8+5)/6, (offset+len(secret))*8/6; end-first >= minEncoded {
				forms = append(forms, digits[first:end])
			}
		}
	}
	return s.WithText(forms...)
}

// WithText returns a set that also has these exact texts.
func (s Set) WithText(texts ...string) Set {
	s = slices.Clip(s)
	for _, text := range texts {
		if text != "" && !slices.ContainsFunc(s, func(b []byte) bool { return string(b) == text }) {
			s = append(s, []byte(text))
		}
	}
	return s
}

// cover masks in out what it finds in text, so that secrets which overlap are all found.
func (s Set) cover(out, text []byte) {
	for _, secret := range s {
		for at := 0; ; at++ {
			i := bytes.Index(text[at:], secret)
			if i < 0 {
				break
			}
			at += i
			for j := range secret {
				out[at+j] = '*'
			}
		}
	}
}

// String masks a whole text.
func (s Set) String(text string) string {
	out := []byte(text)
	s.cover(out, []byte(text))
	return string(out)
}

// Header masks values, and drops a header that has a secret in its name, whose case is lost.
func (s Set) Header(h http.Header) {
	if len(s) == 0 {
		return
	}
	for name, values := range h {
		for i := range values {
			values[i] = s.String(values[i])
		}
		if s.in(name) || name == "Trailer" && s.in(strings.Join(values, ",")) {
			delete(h, name)
		}
	}
}

func (s Set) in(name string) bool {
	return slices.ContainsFunc(s, func(secret []byte) bool {
		return len(secret) >= minEncoded && len(secret) <= len(name) && strings.Contains(strings.ToLower(name), strings.ToLower(string(secret)))
	})
}

// A stream masks a text that comes in pieces. It holds back only an end that could begin a secret.
type stream struct {
	set Set
	// text is that end as it came, and masked is the same with what is known to need masking.
	text, masked []byte
	given        int
}

// next returns the bytes that are now safe. They last until the next call.
func (m *stream) next(piece []byte, last bool) []byte {
	m.text = append(append(m.text[:0], m.text[m.given:]...), piece...)
	m.masked = append(append(m.masked[:0], m.masked[m.given:]...), piece...)
	m.set.cover(m.masked, m.text)
	if m.given = len(m.text); !last {
		for _, secret := range m.set {
			for at := max(0, len(m.text)-len(secret)+1); at < m.given; at++ {
				if bytes.HasPrefix(secret, m.text[at:]) {
					m.given = at
				}
			}
		}
	}
	return m.masked[:m.given]
}

// A producer is a reader of what a function returns. That gets the caller's buffer to use as it likes.
type producer struct {
	produce func(scratch []byte) ([]byte, error)
	ready   []byte
	err     error
}

func (r *producer) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(p) > 0 {
		r.ready, r.err = r.produce(p)
	}
	n := copy(p, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}

// Reader masks a stream. If that breaks off, what might have begun a secret is lost.
func (s Set) Reader(r io.Reader) io.Reader {
	m := stream{set: s}
	return &producer{produce: func(scratch []byte) ([]byte, error) {
		n, err := r.Read(scratch)
		return m.next(scratch[:n], err == io.EOF), err
	}}
}
