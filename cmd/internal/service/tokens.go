package service

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
)

var roles = []api.Role{api.Agent, api.Commenter, api.Viewer, api.Admin}

// NewSecret returns the secret of a token, which says what kind it is.
func NewSecret(kind string) string { return "cordon_" + kind + "_" + strings.ToLower(rand.Text()) }

// e2bPrefix begins the secrets that E2B's SDKs accept, which go on in hexadecimal.
const e2bPrefix = "e2b_c0d0"

func newE2BSecret() string {
	var random [18]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return e2bPrefix + hex.EncodeToString(random[:])
}

// Issued reports whether a secret has a form that NewToken gives.
func Issued(secret string) bool {
	return strings.HasPrefix(secret, e2bPrefix) || slices.ContainsFunc(roles, func(r api.Role) bool { return strings.HasPrefix(secret, "cordon_"+string(r)+"_") })
}

var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`) })

func checkName(name string) error {
	if !namePattern().MatchString(name) {
		return Refuse(api.Invalid, "%.100q cannot be a name: use up to 64 letters, digits, dots, dashes and underscores, with a letter or a digit first", name)
	}
	return nil
}

// maxRequests may be open at once with one token.
const maxRequests = 2048

// A tokenWatch is a request that ends if its token does.
type tokenWatch struct {
	// check gives the same answer for all watches with one secret.
	secret string
	check  func() (Caller, error)
	cancel context.CancelCauseFunc
}

// Admit returns a context that carries the token's Caller, and that ends if the
// token is revoked or expires. done must follow.
func (s *Service) Admit(ctx context.Context, secret string) (_ context.Context, done func(), err error) {
	return s.admit(ctx, secret, func() (Caller, error) { return s.authenticate(secret) })
}

func (s *Service) admit(ctx context.Context, secret string, check func() (Caller, error)) (_ context.Context, done func(), err error) {
	c, err := check()
	if err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests[c.Name] >= maxRequests {
		return nil, nil, s.busy("requests", "the token %s has %d requests open, which is the most that one may", c.Name, maxRequests)
	}
	c.Limits = s.config.Limits
	w := &tokenWatch{secret: secret, check: check}
	ctx, w.cancel = context.WithCancelCause(WithCaller(ctx, c))
	s.watched[w] = true
	s.requests[c.Name]++
	return ctx, func() {
		w.cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watched, w)
		s.requests[c.Name]--
	}, nil
}

func (s *Service) authenticate(secret string) (Caller, error) {
	if secret == "" {
		return Caller{}, Refuse(api.Unauthorized, `the request has no token; send the header "Authorization: Bearer TOKEN", or set CORDON_TOKEN`)
	}
	if serving := s.config.Serving; serving != nil {
		given, admin := sha256.Sum256([]byte(secret)), sha256.Sum256([]byte(serving.AdminToken))
		if subtle.ConstantTimeCompare(given[:], admin[:]) == 1 {
			return Caller{Name: adminName, Role: api.Admin}, nil
		}
	}
	t, err := s.store.Token(secret)
	switch {
	case errors.Is(err, store.ErrMissing):
		return Caller{}, Refuse(api.Unauthorized, "the token is not one of this server's, or has been revoked")
	case err != nil:
		return Caller{}, err
	case expired(t):
		return Caller{}, Refuse(api.Unauthorized, "the token %s expired at %s", t.Name, t.ExpiresAt.Format(time.RFC3339))
	}
	return Caller{Name: t.Name, Role: t.Role}, nil
}

func expired(t api.Token) bool { return !t.ExpiresAt.IsZero() && !time.Now().Before(t.ExpiresAt) }

// dropRevoked ends the requests whose token no longer holds.
func (s *Service) dropRevoked() {
	s.mu.Lock()
	watches := slices.Collect(maps.Keys(s.watched))
	s.mu.Unlock()
	verdicts := map[string]error{}
	for _, w := range watches {
		err, known := verdicts[w.secret]
		if !known {
			_, err = w.check()
			verdicts[w.secret] = err
		}
		if Is(err, api.Unauthorized) {
			w.cancel(err)
		}
	}
}

// NewToken issues a token.
func (s *Service) NewToken(c Caller, n api.NewToken) (api.Token, error) {
	if err := c.may(govern); err != nil {
		return api.Token{}, err
	}
	if err := checkName(n.Name); err != nil {
		return api.Token{}, err
	}
	if !slices.Contains(roles, n.Role) {
		return api.Token{}, Refuse(api.Invalid, "there is no role %.100q; choose agent, commenter, viewer or admin", n.Role)
	}
	if strings.EqualFold(n.Name, adminName) {
		return api.Token{}, Refuse(api.Conflict, "%s is the name of the server's own token; choose another", adminName)
	}
	t := api.Token{Name: n.Name, Role: n.Role, CreatedAt: store.Now(), Secret: NewSecret(string(n.Role))}
	if n.E2B {
		t.Secret = newE2BSecret()
	}
	if n.LifetimeMS > 0 {
		t.ExpiresAt = t.CreatedAt.Add(millis(n.LifetimeMS))
	}
	if err := s.store.AddToken(t); errors.Is(err, store.ErrTaken) {
		return api.Token{}, Refuse(api.Conflict, "there is a token named %s already; remove it first, or choose another name", n.Name)
	} else if err != nil {
		return api.Token{}, err
	}
	s.log.Info("token issued", "name", t.Name, "role", t.Role, "by", c.Name)
	return t, nil
}

// Tokens lists those that were issued.
func (s *Service) Tokens(c Caller) ([]api.Token, error) {
	if err := c.may(govern); err != nil {
		return nil, err
	}
	return s.store.Tokens()
}

// RemoveToken revokes a token. Its sessions stay.
func (s *Service) RemoveToken(c Caller, name string) error {
	if err := c.may(govern); err != nil {
		return err
	}
	if err := s.store.RemoveToken(name); errors.Is(err, store.ErrMissing) {
		return Refuse(api.NotFound, "no token named %.100q was issued", name)
	} else if err != nil {
		return err
	}
	s.log.Info("token revoked", "name", name, "by", c.Name)
	return nil
}

// millis bounds a length of time at ten years, far short of an overflow.
func millis(n int64) time.Duration {
	return time.Duration(min(max(n, 0), 315_360_000_000)) * time.Millisecond
}
