package yamldoc

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// An encoding is named by its byte order mark.
type encoding string

const (
	utf8Marked encoding = "\xef\xbb\xbf"
	utf16LE    encoding = "\xff\xfe"
	utf16BE    encoding = "\xfe\xff"
)

// decode is ok only if encode would give the same bytes back.
func decode(data []byte) (text string, e encoding, ok bool) {
	for _, mark := range []encoding{utf8Marked, utf16LE, utf16BE} {
		if bytes.HasPrefix(data, []byte(mark)) {
			e = mark
		}
	}
	body := data[len(e):]
	if e.order() == nil {
		return string(body), e, true
	}
	units := make([]uint16, len(body)/2)
	_, err := binary.Decode(body, e.order(), units)
	text = string(utf16.Decode(units))
	return text, e, err == nil && bytes.Equal(e.encode(text), data)
}

func (e encoding) order() binary.ByteOrder {
	switch e {
	case utf16LE:
		return binary.LittleEndian
	case utf16BE:
		return binary.BigEndian
	}
	return nil
}

func (e encoding) encode(text string) []byte {
	if e.order() == nil {
		return []byte(string(e) + text)
	}
	data, _ := binary.Append([]byte(e), e.order(), utf16.Encode([]rune(text))) // Fails only for types without a fixed size.
	return data
}

// checkCharacters refuses what would make a reader see other lines than the parser does.
func (d *Doc) checkCharacters() *Error {
	for at, r := range d.text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(d.text[at:], "\ufffd"):
			return d.errorAt(at, "the byte 0x%02X is not UTF-8; save the file as UTF-8", d.text[at])
		case r == 0:
			return d.errorAt(at, "this is not text, or is UTF-16 without a byte order mark; save the file as UTF-8")
		case r == '\t' || r == '\n' || r == '\r':
		case unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || r == '\ufeff' || r == '\ufffe' || r == '\uffff':
			return d.errorAt(at, "there is an invisible character here, %U; remove it", r)
		}
	}
	return nil
}

// joinSurrogates rewrites JSON's \ud83d\ude00, which YAML lacks, as \U0001F600.
// Spaces after the string keep every node in its column.
func joinSurrogates(text string) string {
	if !strings.Contains(text, `\u`) || !json.Valid([]byte(text)) {
		return text
	}
	var out strings.Builder
	for i, owed := 0, 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '"':
			out.WriteString(`"` + strings.Repeat(" ", owed))
			owed = 0
		case '\\':
			var s string
			if pair := text[i:min(i+12, len(text))]; len(pair) == 12 && pair[1] == 'u' && json.Unmarshal([]byte(`"`+pair+`"`), &s) == nil && utf8.RuneCountInString(s) == 1 {
				fmt.Fprintf(&out, `\U%08X`, []rune(s)[0])
				i, owed = i+11, owed+2
			} else {
				out.WriteString(text[i : i+2])
				i++
			}
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}
