package mask

import "strings"

// A scanner finds secrets by their shape, or by the name that comes before them.
type scanner struct {
	text  string
	spans []span
	// quote is the shell's quote that is open at text[quoted], if any.
	quote  byte
	quoted int
	// userEnd is where the last value of -u ended. Reading one twice would take quadratic time.
	userEnd int
}

func recognise(text string) []span {
	s := scanner{text: text}
	for at := 0; at < len(text); {
		if n := count(text[at:], isWord); n > 0 {
			at = s.word(at, at+n)
		} else if strings.HasPrefix(text[at:], `\n`) {
			at += 2
		} else {
			at++
		}
	}
	return s.spans
}

// word looks at text[from:to] and what follows it, and returns where to go on.
func (s *scanner) word(from, to int) int {
	word, rest := s.text[from:to], s.text[to:]
	if n := tokenLen(word, rest); n > 0 {
		return s.hide(from, from+n)
	}
	blanks := count(rest, isBlank)
	switch {
	case word == "-----BEGIN":
		lines, end := pemBody(s.text, from)
		s.spans = append(s.spans, lines...)
		return end
	case strings.HasPrefix(rest, "://"):
		s.urlPassword(to + len("://"))
	case strings.EqualFold(word, "bearer") && blanks > 0:
		// Fewer would be prose.
		if n := count(rest[blanks:], isPlain); n >= 8 {
			return s.hide(to+blanks, to+blanks+n)
		}
	case isUserFlag(word) && from >= s.userEnd && (blanks > 0 || strings.HasPrefix(rest, "=")):
		value := s.value(to + max(blanks, 1))
		s.userEnd = value.to
		if colon := strings.IndexByte(s.text[value.from:value.to], ':'); colon >= 0 && isPassword(s.text[value.from+colon+1:value.to]) {
			return s.hide(value.from+colon+1, value.to)
		}
	case blanks > 0 && (isSecretFlag(word) || strings.EqualFold(word, "aws_secret_access_key")) && !strings.HasPrefix(rest[blanks:], "="):
		if !strings.HasPrefix(rest[blanks:], "-") {
			value := s.value(to + blanks)
			return s.hide(value.from, value.to)
		}
	case strings.HasSuffix(s.text[:from], "$"), strings.HasSuffix(s.text[:from], "${"):
		// A variable is read here, not set.
	default:
		if at, ok := s.afterSeparator(to); ok && isSecretName(word) {
			return s.named(word, at)
		}
	}
	return to
}

// afterSeparator finds the value in NAME=value, NAME = value, Name: value and "name": value.
func (s *scanner) afterSeparator(at int) (int, bool) {
	rest := strings.TrimPrefix(s.text[at:], `\`)
	closed := strings.HasPrefix(rest, `"`) || strings.HasPrefix(rest, "'")
	if closed {
		rest = rest[1:]
	}
	blanks := count(rest, isBlank)
	rest = rest[blanks:]
	if len(rest) < 2 || rest[0] != '=' && rest[0] != ':' || rest[1] == '=' || rest[1] == ':' {
		return 0, false
	}
	at = len(s.text) - len(rest) + 1
	// After NAME= and a blank comes a command.
	if rest[0] == ':' || blanks > 0 {
		at += count(s.text[at:], isBlank)
	}
	// In test "$a" = b, the word is a value.
	return at, !closed || rest[0] == ':' || blanks == 0
}

// named hides the value at text[at], but for the scheme of an Authorization header.
func (s *scanner) named(name string, at int) int {
	if hasSuffixFold(name, "authorization") {
		rest := strings.TrimLeft(s.text[at:], `\"'`)
		n := count(rest, isWord)
		for _, scheme := range []string{"bearer", "basic", "token", "bot", "apikey", "negotiate"} {
			if blanks := count(rest[n:], isBlank); blanks > 0 && strings.EqualFold(rest[:n], scheme) {
				at = len(s.text) - len(rest) + n + blanks
			}
		}
	}
	value := s.value(at)
	return s.hide(value.from, value.to)
}

// value returns the literal text at text[at], inside its quotes if it has any. It
// never takes in an operator or an expansion, so what the command runs stays in view.
func (s *scanner) value(at int) span {
	outer, rest := s.quoteAt(at), s.text[at:]
	var stop string
	switch {
	case outer == '"' && strings.HasPrefix(rest, `\"`):
		at, stop = at+2, "\"\\$`\n"
	case rest == "" || rest[0] != '"' && rest[0] != '\'' || rest[0] == outer:
		return span{at, at + count(rest, isPlain)}
	case rest[0] == '\'' && outer == 0:
		at, stop = at+1, "'\n"
	case outer == '\'':
		at, stop = at+1, "\"'\\`\n"
	default:
		at, stop = at+1, rest[:1]+"\"\\$`\n"
	}
	n := count(s.text[at:], func(c byte) bool { return strings.IndexByte(stop, c) < 0 })
	if rest = s.text[at : at+n]; outer == '\'' && strings.Contains(rest, "$(") {
		n = strings.Index(rest, "$(")
	}
	return span{at, at + n}
}

// quoteAt returns the quote that is open at text[at]. Calls go from left to right.
func (s *scanner) quoteAt(at int) byte {
	for ; s.quoted < at; s.quoted++ {
		switch c := s.text[s.quoted]; {
		case c == '\\' && s.quote != '\'':
			s.quoted++
		case c == s.quote:
			s.quote = 0
		case s.quote != 0:
		case c == '"' || c == '\'':
			s.quote = c
		case c == '#' && (s.quoted == 0 || s.text[s.quoted-1] <= ' '):
			s.quoted += count(s.text[s.quoted:], func(c byte) bool { return c != '\n' })
		}
	}
	return s.quote
}

// urlPassword hides the password in the user:password@host at text[at].
func (s *scanner) urlPassword(at int) {
	quote := s.quoteAt(at)
	authority := s.text[at : at+count(s.text[at:], func(c byte) bool {
		return c != '/' && (isPlain(c) || quote != 0 && (c == '&' || c == ';') || quote == '\'' && c == '$')
	})]
	if colon, host := strings.IndexByte(authority, ':'), strings.LastIndexByte(authority, '@'); 0 <= colon && colon < host {
		s.hide(at+colon+1, at+host)
	}
}

func (s *scanner) hide(from, to int) int {
	if from < to {
		s.spans = append(s.spans, span{from, to})
	}
	return to
}

// isPlain says whether a shell takes c as part of a word, with no more to it.
func isPlain(c byte) bool { return c > ' ' && strings.IndexByte("\"'`$\\;&|<>(){}", c) < 0 }

// isSecretName goes by the end of a name, so TOKEN_FILE and max_tokens are not.
func isSecretName(name string) bool {
	for _, end := range []string{
		"token", "secret", "password", "passwd", "passphrase", "credentials", "authorization", "cookie", "apikey", "secretkey", "accesskey",
		"_key", "api-key", "secret-key", "access-key", "_pass", "_pwd", "_pat", "_auth",
	} {
		if hasSuffixFold(name, end) {
			return true
		}
	}
	return false
}

func isSecretFlag(word string) bool {
	return strings.HasPrefix(word, "--") && !strings.HasPrefix(word, "--no-") && !strings.HasPrefix(word, "--with-") &&
		count(word, isWord) == len(word) && isSecretName(word)
}

func isUserFlag(word string) bool { return word == "-u" || word == "--user" || word == "--proxy-user" }

// isPassword tells what follows the colon in curl -u from docker's group id, and from a URL.
func isPassword(text string) bool { return count(text, isDigit) < len(text) && text[0] != '/' }

func hasSuffixFold(text, suffix string) bool {
	return len(text) >= len(suffix) && strings.EqualFold(text[len(text)-len(suffix):], suffix)
}
