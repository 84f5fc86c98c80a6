package artifact

import (
	"strings"
	"testing"
)

func TestMediaType(t *testing.T) {
	for _, c := range []struct{ name, head, want string }{
		{"chart", "\x89PNG\r\n\x1a\n", "image/png"},
		{"wrong.png", "\xff\xd8\xff\xe0", "image/jpeg"},
		{"out/Report.PDF", "", "application/pdf"},
		{"a.svg", "<svg>", "image/svg+xml"},
		{"a.xlsx", "PK\x03\x04", ooxml + "spreadsheetml.sheet"},
		{"a.txt", "PK\x03\x04", "application/zip"},
		{"clip", "\x00\x00\x00\x20ftypisom", "video/mp4"},
		{"a.webm", "\x1a\x45\xdf\xa3", "video/webm"},
		{"sound", "RIFF\x01\x02\x03\x04WAVE", "audio/wav"},
		{"a.tar.gz", "\x1f\x8b", "application/gzip"},
		{"bundle", strings.Repeat("\x00", 257) + "ustar", "application/x-tar"},
		{"cars.csv", "BMW,ID3,Audi\n", "text/csv"},
		{"notes", "cut in the middle of \xe4\xb8", "text/plain"},
		{"blob", "a\x00b", "application/octet-stream"},
		{"blob", "a\xffb", "application/octet-stream"},
	} {
		if got := MediaType(c.name, []byte(c.head)); got != c.want {
			t.Errorf("%s with %.20q is %s, want %s", c.name, c.head, got, c.want)
		}
	}
}
