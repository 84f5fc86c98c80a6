package audit

import (
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cordon-run/cordon/supervisor/audit/internal/mask"
)

const (
	// What was classified is kept whole up to maxInput, so that it can be replayed.
	maxInput = 128 << 10
	// Any other text is cut at maxText, and any other list at maxItems.
	maxText  = 2 << 10
	maxItems = 64
)

// scrub makes r fit to store. It finds the text by reflection, so that a field
// added later cannot be forgotten, and copies whatever r shares with the caller.
func scrub(r *Record, secrets *mask.Secrets) {
	r.Masked, r.Cut, r.NotUTF8 = nil, nil, nil
	s := scrubber{secrets: secrets, path: make([]string, 0, 8), left: -1}
	s.walk(reflect.ValueOf(r).Elem())
	r.Masked, r.Cut, r.NotUTF8 = s.masked, s.cut, s.notUTF8
}

type scrubber struct {
	secrets *mask.Secrets
	// found holds the secrets that were recognised in a call's input. A decision
	// may quote them without the context that gave them away.
	found []string
	path  []string
	// left is how much more of an input is kept. It is negative outside one.
	left int

	masked, cut, notUTF8 []string
}

func (s *scrubber) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		// Named types hold Cordon's own words.
		if v.Type() == reflect.TypeFor[string]() {
			v.SetString(s.text("", v.String()))
		}
	case reflect.Pointer:
		if !v.IsNil() {
			own := reflect.New(v.Type().Elem())
			own.Elem().Set(v.Elem())
			v.Set(own)
			s.walk(own.Elem())
		}
	case reflect.Slice:
		s.list(v)
	case reflect.Struct:
		s.fields(v)
	}
}

func (s *scrubber) fields(v reflect.Value) {
	for i := range v.NumField() {
		if v.Field(i).IsZero() || !v.Field(i).CanSet() {
			continue
		}
		field := v.Type().Field(i)
		if field.Tag.Get("audit") == "verbatim" {
			v.Field(i).SetString(s.bound(v.Field(i).String()))
			continue
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		s.path = append(s.path, name)
		if v.Type() == reflect.TypeFor[Call]() && (name == "input" || name == "original") {
			s.left = maxInput
			s.walk(v.Field(i))
			s.left = -1
		} else {
			if s.left < 0 {
				s.secrets, s.found = s.secrets.With(s.found...), nil
			}
			s.walk(v.Field(i))
		}
		s.path = s.path[:len(s.path)-1]
	}
}

func (s *scrubber) list(v reflect.Value) {
	own := reflect.MakeSlice(v.Type(), 0, min(v.Len(), maxItems))
	for i := range v.Len() {
		if s.left == 0 || s.left < 0 && i == maxItems {
			s.mark(&s.cut)
			break
		}
		if s.left > 0 {
			s.left-- // So that empty items count too.
		}
		own = reflect.Append(own, v.Index(i))
		if item := own.Index(i); i > 0 && item.Type() == reflect.TypeFor[string]() {
			item.SetString(s.text(v.Index(i-1).String(), item.String()))
		} else {
			s.walk(item)
		}
	}
	v.Set(own)
}

// text masks before it cuts, since half a secret would not be recognised.
func (s *scrubber) text(before, text string) string {
	text, found := s.secrets.Hide(before, text)
	if len(found) > 0 {
		s.mark(&s.masked)
	}
	for _, secret := range found {
		// Short ones are likely to be ordinary words too.
		if s.left >= 0 && len(secret) >= 6 && len(s.found) < maxItems {
			s.found = append(s.found, secret)
		}
	}
	return s.bound(text)
}

func (s *scrubber) bound(text string) string {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
		s.mark(&s.notUTF8)
	}
	limit := maxText
	if s.left >= 0 {
		limit = s.left
		s.left = max(s.left-len(text), 0)
	}
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "")
		s.mark(&s.cut)
	}
	return text
}

func (s *scrubber) mark(fields *[]string) {
	if path := strings.Join(s.path, "."); !slices.Contains(*fields, path) {
		*fields = append(*fields, path)
	}
}
