package console

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/service"
)

// maxPasses of one kind may stand for one token. A further one ends the oldest.
const maxPasses = 64

// A pass stands for a token until ctx ends.
type pass struct {
	token string
	ctx   context.Context
	end   context.CancelFunc
}

// passes are kept only in memory, so that none is of use to whatever takes over the server's port.
type passes struct {
	// tag ends each secret.
	kind, tag string
	lifetime  time.Duration

	mu      sync.Mutex
	byHash  map[[sha256.Size]byte]*pass
	byToken map[string][]*pass // oldest first
}

func newPasses(kind, tag string, lifetime time.Duration) *passes {
	return &passes{kind: kind, tag: tag, lifetime: lifetime, byHash: map[[sha256.Size]byte]*pass{}, byToken: map[string][]*pass{}}
}

// hasForm reports whether issue could have returned secret.
func (ps *passes) hasForm(secret string) bool {
	return strings.HasPrefix(secret, "cordon_"+ps.kind+"_")
}

func (ps *passes) issue(token string) (secret string) {
	secret = service.NewSecret(ps.kind) + ps.tag
	hash, p := sha256.Sum256([]byte(secret)), &pass{token: token}
	p.ctx, p.end = context.WithTimeout(context.Background(), ps.lifetime)
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if own := ps.byToken[token]; len(own) >= maxPasses {
		own[len(own)-maxPasses].end()
	}
	ps.byHash[hash], ps.byToken[token] = p, append(ps.byToken[token], p)
	context.AfterFunc(p.ctx, func() {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		delete(ps.byHash, hash)
		if ps.byToken[token] = slices.DeleteFunc(ps.byToken[token], func(q *pass) bool { return q == p }); len(ps.byToken[token]) == 0 {
			delete(ps.byToken, token)
		}
	})
	return secret
}

// find returns nil unless the pass holds.
func (ps *passes) find(secret string) *pass {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.byHash[sha256.Sum256([]byte(secret))]; p != nil && p.ctx.Err() == nil {
		return p
	}
	return nil
}

// spend ends a pass, and returns its token to the one caller that did.
func (ps *passes) spend(secret string) (token string, ok bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byHash[sha256.Sum256([]byte(secret))]
	if p == nil || p.ctx.Err() != nil {
		return "", false
	}
	p.end()
	return p.token, true
}
