package mask

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

const secret = `dummy/"value"+0123`

func TestPiecesMakeNoDifference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching("[ab]{1,5}"), 1, 3).Draw(t, "secrets")
		pieces := rapid.SliceOf(rapid.StringMatching("[abc]{0,6}")).Draw(t, "pieces")
		var readers []io.Reader
		for _, piece := range pieces {
			readers = append(readers, strings.NewReader(piece))
		}
		text := strings.Join(pieces, "")
		want := []byte(text)
		for i := range text {
			for _, s := range secrets {
				if strings.HasPrefix(text[i:], s) {
					copy(want[i:], strings.Repeat("*", len(s)))
				}
			}
		}
		if got, err := io.ReadAll(Set{}.WithText(secrets...).Reader(io.MultiReader(readers...))); !bytes.Equal(got, want) || err != nil {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
	})
}

func TestSpellings(t *testing.T) {
	set := Set{}.With(secret)
	spellings := []string{`dummy%2F%22value%22%2B0123`, `dummy/\"value\"+0123`, `dummy\/\"value\"+0123`, `dummy/&#34;value&#34;+0123`}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(user+secret)))
	}
	for _, text := range spellings {
		if got := set.String(text); strings.Count(got, "*") < len(secret) || len(got) != len(text) {
			t.Errorf("%s gives %s", text, got)
		}
	}
	h := http.Header{"X-Dummy-Token": {"1"}, "X-Dummy": {"1"}}
	if (Set{}).With("dummy-token").Header(h); len(h) != 1 {
		t.Errorf("the headers are %v", h)
	}
}

func TestBrokenStreamKeepsWhatItHeld(t *testing.T) {
	r := Set{}.With(secret).Reader(io.MultiReader(strings.NewReader("a "+secret[:9]), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if got, err := io.ReadAll(r); string(got) != "a " || err == nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestDeflate(t *testing.T) {
	var wrapped, bare bytes.Buffer
	raw, _ := flate.NewWriter(&bare, flate.BestCompression)
	for body, w := range map[*bytes.Buffer]compressor{&wrapped: zlib.NewWriter(&wrapped), &bare: raw} {
		_, _ = io.WriteString(w, secret+"\n")
		_ = w.Flush() // And the stream goes no further.
		r, err := zlib.NewReader(Set{}.With(secret).Compressed(body, true))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(r); string(got) != strings.Repeat("*", len(secret))+"\n" || err == nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}
