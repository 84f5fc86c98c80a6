package store

import (
	"crypto/sha256"

	"github.com/cordon-run/cordon/supervisor/api"
)

const selectTokens = `SELECT name, role, created, expires FROM tokens `

func tokenFields(t *api.Token) []any {
	return []any{&t.Name, &t.Role, stamp{&t.CreatedAt}, stamp{&t.ExpiresAt}}
}

// A secret is random and long, so a fast hash is enough.
func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// AddToken stores a token, with a hash in place of its secret. It replaces one of the same name that has expired.
func (s *Store) AddToken(t api.Token) error {
	err := s.write(ofTokens, func(q querier) error {
		if err := exec(q, `DELETE FROM tokens WHERE name = ? AND expires BETWEEN 1 AND ?`, t.Name, ms(Now())); err != nil {
			return err
		}
		return exec(q, `INSERT INTO tokens VALUES (?, ?, ?, ?, ?)`, t.Name, hash(t.Secret), t.Role, ms(t.CreatedAt), ms(t.ExpiresAt))
	})
	if err != nil {
		return err
	}
	return s.flush()
}

// Token returns the one with this secret, though it may have expired.
func (s *Store) Token(secret string) (api.Token, error) {
	return one(s.db, tokenFields, selectTokens+`WHERE hash = ?`, hash(secret))
}

// Tokens lists them all by name.
func (s *Store) Tokens() ([]api.Token, error) {
	return all(s.db, tokenFields, selectTokens+`ORDER BY name`)
}

// RemoveToken removes one.
func (s *Store) RemoveToken(name string) error {
	if err := s.write(ofTokens, func(q querier) error { return change(q, `DELETE FROM tokens WHERE name = ?`, name) }); err != nil {
		return err
	}
	return s.flush()
}
