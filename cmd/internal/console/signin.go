package console

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	// LinkLifetime is how long a link waits for its one use.
	LinkLifetime   = 15 * time.Minute
	signInLifetime = 7 * 24 * time.Hour
)

var errSignedOut = service.Refuse(api.Unauthorized, "this sign-in has ended: it was signed out, it expired, or the server was restarted")

// Link returns what follows the server's address in a link that signs in once, as
// the token. Its code is in the fragment, which browsers send to no one.
func (c *Console) Link(token string) string { return basePath + "#code=" + c.links.issue(token) }

func bearer(r *http.Request) string {
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(secret)
	}
	return ""
}

// passOf returns a request's key, or the code that it signs in with. In a fleet, only the front that issued it knows it.
func passOf(r *http.Request) string {
	if r.URL.Path != basePath+"sign-in" {
		return bearer(r)
	}
	var in credentials
	var read bytes.Buffer
	_ = json.NewDecoder(io.TeeReader(io.LimitReader(r.Body, maxBody), &read)).Decode(&in) // Its route says what is wrong.
	r.Body = io.NopCloser(io.MultiReader(&read, r.Body))
	return in.Code
}

// admit lets in the token of a person.
func (c *Console) admit(ctx context.Context, token string) (done func(), err error) {
	ctx, done, err = c.svc.Admit(ctx, token)
	if err == nil && service.CallerFrom(ctx).Role == api.Agent {
		done()
		return nil, service.Refuse(api.Forbidden, `that is an agent's token, and the console takes a commenter's, a viewer's or an admin's; "cordon token new NAME --role viewer" issues one`)
	}
	return done, err
}

// credentials have a link's code or a token.
type credentials struct {
	Code  string `json:"code"`
	Token string `json:"token"`
}

type signedIn struct {
	Key string `json:"key"`
}

func (c *Console) signIn(r *http.Request, in credentials) (signedIn, error) {
	token, ok := strings.TrimSpace(in.Token), true
	if in.Code != "" {
		token, ok = c.links.spend(in.Code)
	}
	if !ok {
		return signedIn{}, service.Refuse(api.Unauthorized, `that link was used already, or has expired; "cordon console" prints a new one`)
	}
	done, err := c.admit(r.Context(), token)
	if err != nil {
		return signedIn{}, err
	}
	done()
	return signedIn{c.signIns.issue(token)}, nil
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	c.signIns.spend(bearer(r))
	w.WriteHeader(http.StatusNoContent)
}

// redeem puts a sign-in's token in place of its key, and ends the request when the sign-in ends.
func (c *Console) redeem(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		key := bearer(r)
		if !c.signIns.hasForm(key) {
			next(w, r)
			return
		}
		p, err := c.signIns.find(key), checkSite(r)
		if err == nil && p == nil {
			err = errSignedOut
		}
		if err != nil {
			httpapi.Fail(w, err)
			return
		}
		ctx, cancel := context.WithCancelCause(r.Context())
		defer cancel(nil)
		defer context.AfterFunc(p.ctx, func() { cancel(errSignedOut) })()
		r = r.Clone(ctx)
		r.Header.Set("Authorization", "Bearer "+p.token)
		next(w, r)
	}
}
