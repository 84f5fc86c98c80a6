package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A setter decodes a valid JSON value other than null. Its error reads on from
// the field's name.
type setter func(raw []byte) error

// A field is one key that an object may have.
type field struct {
	name     string
	set      setter
	required bool

	seen, present bool
}

func required(name string, set setter) field { return field{name: name, set: set, required: true} }
func optional(name string, set setter) field { return field{name: name, set: set} }

// take gives the field its value. Errors put prefix before its name.
func (f *field) take(prefix string, raw []byte) error {
	if f.seen {
		return fmt.Errorf("%s%s is a duplicate key: give it once", prefix, f.name)
	}
	f.seen = true
	if f.present = string(raw) != "null"; f.present {
		if err := f.set(raw); err != nil {
			return fmt.Errorf("%s%s %w", prefix, f.name, err)
		}
	}
	return nil
}

// decode fills the fields of a tool from its input.
func decode(tool string, input []byte, fields ...field) error {
	return decodeAt("input", tool, input, fields...)
}

// decodeAt is decode for an input that the call has under another key.
func decodeAt(key, tool string, input []byte, fields ...field) error {
	if len(input) == 0 || string(input) == "null" {
		input = []byte("{}")
	}
	if err := checkObject(key, input); err != nil {
		return err
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	for m := range members(input) {
		i := slices.Index(names, m.key)
		if i < 0 {
			return fmt.Errorf("%s.%s is not a field of %s%s The fields are %s",
				key, plain(m.key), tool, suggest(m.key, names), strings.Join(names, ", "))
		}
		if err := fields[i].take(key+".", m.value); err != nil {
			return err
		}
	}
	for _, f := range fields {
		if f.required && !f.present {
			return fmt.Errorf("%s.%s is required by %s", key, f.name, tool)
		}
	}
	return nil
}

const (
	// maxText is for names, ids and paths. Linux takes no longer path.
	maxText = 4096
	// maxPattern leaves room for a search for any of some thousand names.
	maxPattern = 64 << 10
)

// text takes a short string that passes every check.
func text(to *string, checks ...func(string) error) setter {
	return longText(to, append([]func(string) error{atMost(maxText)}, checks...)...)
}

// longText is text for content, which may fill the call.
func longText(to *string, checks ...func(string) error) setter {
	return func(raw []byte) (err error) {
		if raw[0] != '"' {
			return wrongType("a string", raw)
		}
		*to, err = unquote(raw)
		for _, check := range checks {
			if err == nil {
				err = check(*to)
			}
		}
		return err
	}
}

func atMost(bytes int) func(string) error {
	return func(s string) error {
		if len(s) > bytes {
			return fmt.Errorf("has %d bytes, and may have %d", len(s), bytes)
		}
		return nil
	}
}

func notEmpty(s string) error {
	if s == "" {
		return errors.New("must not be empty")
	}
	return nil
}

func noNUL(s string) error {
	if i := strings.IndexByte(s, 0); i >= 0 {
		return fmt.Errorf("has a NUL character at byte %d, which no command or path can hold", i+1)
	}
	return nil
}

func oneOf(values ...string) func(string) error {
	return func(s string) error {
		if !slices.Contains(values, s) {
			return fmt.Errorf("must be one of %s, not %.60q", strings.Join(values, ", "), s)
		}
		return nil
	}
}

// identifier takes a string, or a number as it was written.
func identifier(to *string) setter {
	return func(raw []byte) error {
		if isNumber(raw) {
			*to = string(raw)
			return atMost(maxText)(*to)
		}
		return text(to)(raw)
	}
}

func textList(to *[]string, most int, checks ...func(string) error) setter {
	return each(most, "strings", func(raw []byte) error {
		*to = append(*to, "")
		return longText(&(*to)[len(*to)-1], checks...)(raw)
	})
}

// each takes an array of what, and gives its items to take.
func each(most int, what string, take setter) setter {
	return func(raw []byte) error {
		if raw[0] != '[' {
			return wrongType("an array of "+what, raw)
		}
		rest, more := after(raw, '[')
		for i := 1; more && rest[0] != ']'; i++ {
			if i > most {
				return fmt.Errorf("must have at most %d items", most)
			}
			n, _ := valueLen(rest)
			if err := take(rest[:n]); err != nil {
				return fmt.Errorf("item %d %w", i, err)
			}
			rest, more = after(rest[n:], ',')
		}
		return nil
	}
}

func boolean(to *bool) setter {
	return func(raw []byte) error {
		if json.Unmarshal(raw, to) != nil {
			return wrongType("true or false", raw)
		}
		return nil
	}
}

// quantity decodes a number that is not negative. It may be +Inf.
func quantity(raw []byte, unit string) (float64, error) {
	if !isNumber(raw) {
		return 0, wrongType("a number of "+unit, raw)
	}
	// The syntax has been checked, and a number out of range comes back infinite.
	n, _ := strconv.ParseFloat(string(raw), 64)
	if n < 0 {
		return 0, fmt.Errorf("must not be negative, but is %.30s", raw)
	}
	return n, nil
}

// count takes a whole number, however it is written: 5000.0 and 5e3 are whole.
// One too large to matter is clamped, so that sums of counts cannot overflow.
func count[T int | int64](to *T, unit string) setter {
	return func(raw []byte) error {
		n, err := quantity(raw, unit)
		if err == nil && n != math.Trunc(n) {
			return fmt.Errorf("must be a whole number of %s, not %.30s", unit, raw)
		}
		*to = T(min(n, 1<<53, math.MaxInt>>2))
		return err
	}
}

func milliseconds(to *time.Duration) setter {
	return func(raw []byte) error {
		n, err := quantity(raw, "milliseconds")
		const century = 100 * 365 * 24 * time.Hour
		*to = time.Duration(math.Ceil(min(n, float64(century/time.Millisecond)))) * time.Millisecond
		return err
	}
}

// given allocates *to before set fills it, for a field whose zero value differs
// from its absence.
func given[T int | bool | string](to **T, set func(*T) setter) setter {
	return func(raw []byte) error {
		*to = new(T)
		return set(*to)(raw)
	}
}
