package pull

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// A login is the user's credentials for a registry, if there are any.
type login struct {
	authn.Authenticator
	// failure is why they could not be read. Public images need none, so a pull goes on.
	failure error
}

func findLogin(ctx context.Context, repository name.Repository) login {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the credential helper does not answer"))
	defer cancel()
	// The keychain cannot be called off.
	found := make(chan login, 1)
	go func() {
		auth, err := authn.DefaultKeychain.Resolve(repository)
		found <- login{auth, err}
	}()
	var l login
	select {
	case l = <-found:
	case <-ctx.Done():
		l.failure = context.Cause(ctx)
	}
	if l.failure != nil {
		return login{authn.Anonymous, fmt.Errorf("read Docker's credentials: %w", l.failure)}
	}
	return l
}

// refusal says how a registry was asked, and why it may have refused.
func (l login) refusal() string {
	const private = "the image is private or does not exist"
	switch {
	case l.failure != nil:
		return fmt.Sprintf("without credentials (%v): %s", l.failure, private)
	case l.Authenticator == authn.Anonymous:
		return "without credentials: " + private
	}
	return "with your credentials: they are wrong or have expired, or the image does not exist or is not for your account"
}
