package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// A Hash stands for a record and all before it. That before the first is zero.
type Hash [sha256.Size]byte

// next hashes h in hexadecimal, so that printf and sha256sum can do the same.
func (h Hash) next(body []byte) Hash {
	text := hex.AppendEncode(make([]byte, 0, 2*len(h)+len(body)), h[:])
	return sha256.Sum256(append(text, body...))
}

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

func parseHash(text string) (h Hash, ok bool) {
	raw, err := hex.DecodeString(text)
	return h, copy(h[:], raw) == len(h) && len(raw) == len(h) && err == nil
}

func hashIn(s *sqlite3.Stmt, column int) (h Hash) {
	if raw := s.ColumnRawBlob(column); len(raw) == len(h) {
		copy(h[:], raw)
	}
	return h
}

// A Head is a place in the chain. Kept elsewhere, it vouches for all up to there.
type Head struct {
	Seq  int64
	Hash Hash
}

func (h Head) String() string { return fmt.Sprintf("%d:%s", h.Seq, h.Hash) }

// ParseHead reads what Head.String wrote.
func ParseHead(text string) (Head, error) {
	number, digits, _ := strings.Cut(strings.TrimSpace(text), ":")
	seq, err := strconv.ParseInt(number, 10, 64)
	hash, ok := parseHash(digits)
	if err != nil || seq < 0 || !ok {
		return Head{}, fmt.Errorf("%q is not a head, which is a record's number, a colon and 64 hexadecimal digits, as cordon audit verify prints it", text)
	}
	return Head{seq, hash}, nil
}

// encode returns the text that is stored and hashed. It is never made again from
// a decoded record, so later versions are free to add fields.
func encode(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}
