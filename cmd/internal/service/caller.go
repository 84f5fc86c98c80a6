package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/cordon-run/cordon/supervisor/api"
)

// A Caller is who asks. The zero Caller may do nothing.
type Caller struct {
	// Name owns the sessions that it makes.
	Name string   `json:"name"`
	Role api.Role `json:"role"`
	// Local is the user's own command. It is no client of a server, and what it
	// asks for is trusted as flags are.
	Local bool `json:"local,omitempty"`
	// Limits are those of the server that let it in, for a process that its request is passed to.
	Limits Limits `json:"limits,omitzero"`
}

func (s *Service) limitsFor(c Caller) Limits { return cmp.Or(c.Limits, s.config.Limits) }

// adminName is that of the server's own token, and of the user.
const adminName = "admin"

// User is whoever has the account that Cordon runs as.
var User = Caller{Name: adminName, Role: api.Admin, Local: true}

type callerKey struct{}

// WithCaller returns a context that carries c.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerFrom returns what WithCaller was given, or the zero Caller.
func CallerFrom(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// A right is a kind of thing to do.
type right int

const (
	govern right = iota
	// oversee is to read what belongs to no session.
	oversee
	act
	read
	// browse is to read published artifacts, and converse to comment on them as a person.
	browse
	converse
)

// rights are those of each role but the admin's, which has all.
var rights = map[api.Role][]right{api.Agent: {act, read, browse}, api.Viewer: {oversee, read, browse}, api.Commenter: {browse, converse}}

func (c Caller) may(r right) error {
	switch {
	case c.Role == api.Admin, slices.Contains(rights[c.Role], r):
		return nil
	case r == converse && c.Role == api.Agent:
		return Refuse(api.Forbidden, "an agent publishes and replies with the Artifact tool, under the policy; this is for a token of the role commenter or admin")
	case r == converse:
		return Refuse(api.Forbidden, "this needs a token of the role commenter or admin, and this one's is %q", c.Role)
	case r == act:
		return Refuse(api.Forbidden, "this needs a token of the role agent or admin, and this one's is %q", c.Role)
	case r == govern:
		return Refuse(api.Forbidden, "this needs a token of the role admin, and this one's is %q", c.Role)
	}
	return Refuse(api.Forbidden, "this needs a token of the role viewer or admin, and this one's is %q", c.Role)
}

// MayAct refuses a caller that may not run calls.
func (c Caller) MayAct() error { return c.may(act) }

// sight is the owner whose sessions c sees, or empty for all.
func (c Caller) sight() string {
	if c.Role == api.Agent {
		return c.Name
	}
	return ""
}

func (c Caller) sees(owner string) bool { return c.Role != api.Agent || c.Name == owner }
