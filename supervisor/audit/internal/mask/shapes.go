package mask

import "strings"

// shapes are the tokens that their issuers made recognisable: a prefix, and the
// least that follows it.
var shapes = [...]struct {
	prefix string
	least  int
}{
	{"AKIA", 16}, {"ASIA", 16}, // AWS
	{"ghp_", 20}, {"gho_", 20}, {"ghu_", 20}, {"ghs_", 20}, {"ghr_", 20}, {"github_pat_", 20},
	{"glpat-", 20},
	{"sk-", 20},                                          // OpenAI and Anthropic
	{"sk_live_", 16}, {"sk_test_", 16}, {"rk_live_", 16}, // Stripe
	{"xoxa-", 10}, {"xoxb-", 10}, {"xoxp-", 10}, {"xoxs-", 10}, {"xapp-", 10}, // Slack
	{"AIza", 35}, // Google
	{"npm_", 36}, {"pypi-AgE", 20}, {"hf_", 34}, {"e2b_", 32},
}

// tokenLen returns the length of the token that starts with word, or 0. The text
// goes on with rest.
func tokenLen(word, rest string) int {
	if len(word) < 10 {
		return 0
	}
	for _, shape := range &shapes {
		if len(word) >= len(shape.prefix)+shape.least && strings.HasPrefix(word, shape.prefix) {
			// These two prefixes also start ordinary names, such as npm_config_cache.
			if (shape.prefix == "npm_" || shape.prefix == "hf_") && strings.Count(word, "_") > 1 {
				return 0
			}
			return len(word)
		}
	}
	// A JSON web token: two or more dotted parts after a header.
	if strings.HasPrefix(word, "eyJ") {
		n, parts := 0, 0
		for ; n+1 < len(rest) && rest[n] == '.' && isWord(rest[n+1]); parts++ {
			n += 1 + count(rest[n+1:], isWord)
		}
		if parts >= 2 {
			return len(word) + n
		}
	}
	return 0
}

// pemBody returns the lines of a private key whose header starts at text[at], and
// where they end. It stops at anything that a key does not have, so a header
// alone cannot hide the commands after it.
func pemBody(text string, at int) (spans []span, end int) {
	at += count(text[at:], func(c byte) bool { return c == '-' }) + len("BEGIN")
	label := text[at : at+count(text[at:], func(c byte) bool { return c == ' ' || 'A' <= c && c <= 'Z' || isDigit(c) })]
	at += len(label)
	if !strings.Contains(label, "PRIVATE KEY") || !strings.HasPrefix(text[at:], "-----") {
		return nil, at
	}
	at += len("-----")
	for at < len(text) {
		rest := text[at:]
		n := count(rest, isBase64)
		switch {
		case isBlank(rest[0]) || rest[0] == '\n' || rest[0] == '\r':
			n = 1
		case strings.HasPrefix(rest, `\n`), strings.HasPrefix(rest, `\r`):
			n = 2
		case strings.HasPrefix(rest, "Proc-Type: "), strings.HasPrefix(rest, "DEK-Info: "):
			n = count(rest, func(c byte) bool { return isWord(c) || c == ':' || c == ' ' || c == ',' })
		case n >= 16 || n > 0 && len(spans) > 0 && endsPEM(rest[n:]):
			spans = append(spans, span{at, at + n})
		default:
			return spans, at
		}
		at += n
	}
	return spans, at
}

// endsPEM says whether the footer comes next, or the checksum that PGP puts before it.
func endsPEM(rest string) bool {
	rest = strings.TrimLeft(strings.TrimPrefix(strings.TrimPrefix(rest, `\r`), `\n`), " \t\r\n")
	return strings.HasPrefix(rest, "-----END") || strings.HasPrefix(rest, "=")
}

// count returns how many bytes at the start of text satisfy is.
func count(text string, is func(byte) bool) int {
	n := 0
	for n < len(text) && is(text[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isAlnum(c byte) bool  { return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) }
func isWord(c byte) bool   { return isAlnum(c) || c == '_' || c == '-' }
func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '=' }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
