package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// encoding/json checks the syntax, but does not decode calls: it matches keys in
// any case, lets a repeated key win and replaces bad Unicode. Each of those
// would run something other than what a reviewer of the call saw.

const whitespace = " \t\r\n"

// A member is one key of a JSON object, with its undecoded value.
type member struct {
	key   string
	value []byte
	// cut reports that the data ended before the value did.
	cut bool
}

// members yields the members of a JSON object in order. It accepts any bytes,
// and stops where they no longer look like an object.
func members(data []byte) iter.Seq[member] {
	return func(yield func(member) bool) {
		rest, ok := after(data, '{')
		for ok {
			var m member
			n, _ := valueLen(rest)
			if n == 0 || rest[0] != '"' || json.Unmarshal(rest[:n], &m.key) != nil {
				return
			}
			if rest, ok = after(rest[n:], ':'); !ok {
				return
			}
			n, m.cut = valueLen(rest)
			if m.value = rest[:n]; n == 0 || !yield(m) {
				return
			}
			rest, ok = after(rest[n:], ',')
		}
	}
}

// after skips the byte c and the white space around it.
func after(data []byte, c byte) ([]byte, bool) {
	rest, ok := bytes.CutPrefix(bytes.TrimLeft(data, whitespace), []byte{c})
	return bytes.TrimLeft(rest, whitespace), ok
}

// valueLen returns the length of the JSON value that data starts with.
func valueLen(data []byte) (n int, cut bool) {
	if len(data) > 0 && data[0] != '"' && data[0] != '{' && data[0] != '[' {
		if n := bytes.IndexAny(data, ",}]"+whitespace); n >= 0 {
			return n, false
		}
		return len(data), true
	}
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
		if depth == 0 && !quoted {
			return i + 1, false
		}
	}
	return len(data), true
}

// checkObject checks that data, called what in the error, is one JSON object.
func checkObject(what string, data []byte) error {
	if !json.Valid(data) {
		err := json.Unmarshal(data, new(json.RawMessage))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("%s is not valid JSON: %w at byte %d", what, err, syntax.Offset)
		}
		return fmt.Errorf("%s is not valid JSON: %w", what, err)
	}
	if data = bytes.TrimLeft(data, whitespace); data[0] != '{' {
		return fmt.Errorf("%s %w", what, wrongType("a JSON object", data))
	}
	return nil
}

// wrongType says that the valid JSON value raw is not what was wanted.
func wrongType(want string, raw []byte) error {
	got := "a number"
	switch raw[0] {
	case '"':
		got = "a string"
	case '{':
		got = "an object"
	case '[':
		got = "an array"
	case 't', 'f':
		got = "a boolean"
	case 'n':
		got = "null"
	}
	return fmt.Errorf("must be %s, not %s", want, got)
}

func isNumber(raw []byte) bool { return raw[0] == '-' || (raw[0] >= '0' && raw[0] <= '9') }

// unquote decodes a valid JSON string that must hold valid Unicode.
func unquote(raw []byte) (string, error) {
	for i := 0; i < len(raw); {
		r, size := utf8.DecodeRune(raw[i:])
		switch {
		case r == utf8.RuneError && size == 1:
			return "", fmt.Errorf("is not valid UTF-8: byte %d of its JSON is 0x%02x", i+1, raw[i])
		case r == '\\':
			size = 2
			if unit := escapedUnit(raw[i:]); utf16.IsSurrogate(unit) {
				if utf16.DecodeRune(unit, escapedUnit(raw[i+6:])) == utf8.RuneError {
					return "", fmt.Errorf("has the lone surrogate %s, which is half of a character", raw[i:i+6])
				}
				size = 12
			}
		}
		i += size
	}
	var s string
	err := json.Unmarshal(raw, &s)
	return s, err
}

// escapedUnit returns the value of the \uXXXX that raw starts with, or zero.
func escapedUnit(raw []byte) rune {
	if len(raw) < 6 || raw[0] != '\\' || raw[1] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(raw[2:6]), 16, 16)
	return rune(unit)
}
