package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	messageTool = "SendUserMessage"
	// uploadTool is no tool of a model's. It is how rules name the upload of an attachment.
	uploadTool = "SendFile"
)

// NoUploads in the place of an endpoint turns uploading off.
const NoUploads = "disabled"

// Delivery says where a message's attachments go, beside the local store.
type Delivery struct {
	// Endpoint is a base URL, or NoUploads.
	Endpoint string
	// TokenEnv names the host's variable that holds the bearer token.
	TokenEnv string
	// Trusted lists the other endpoints that a flag, the environment or a client may choose.
	Trusted []string
	// NoLocalFallback makes a failed upload an error, though the file is stored.
	NoLocalFallback bool
	// EssentialTrafficOnly refuses every upload.
	EssentialTrafficOnly bool
}

// Brief governs brief mode, in which the user's main view shows only messages.
type Brief struct {
	// Default has a session begin in it.
	Default   bool
	Forbidden bool
	// NoReminder turns off the check at the end of a turn.
	NoReminder bool
}

// CanonicalEndpoint gives an endpoint the one spelling by which it is compared.
func CanonicalEndpoint(text string) (string, error) {
	if text = strings.TrimSpace(text); text == NoUploads {
		return text, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		return "", errors.New("an endpoint is a URL such as https://files.example.com, or " + NoUploads)
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("an endpoint has no user, query or fragment; name its token's variable as token_env")
	}
	host := strings.ToLower(u.Hostname())
	if address, _ := netip.ParseAddr(host); u.Scheme == "http" && host != "localhost" && !address.IsLoopback() {
		return "", fmt.Errorf("the token would go to %.200s in the clear; write https://, as http:// is only for loopback", host)
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort) + strings.TrimRight(u.EscapedPath(), "/"), nil
}

// BriefRefusal says why a session may not use brief mode, or is empty if it may.
func (c *Classifier) BriefRefusal() string {
	if c.settings.Brief.Forbidden {
		return "The policy does not allow brief mode (brief.allow)."
	}
	if d := c.Decide(Call{Tool: messageTool}); d.Action == Deny {
		return fmt.Sprintf("Brief mode needs %s, which the policy denies (%s).", messageTool, d.Rule)
	}
	return ""
}

// within keeps the inner choice of endpoint and token, and every restriction of either.
func (d Delivery) within(outer Delivery) Delivery {
	if d.Endpoint == "" || outer.Endpoint == NoUploads {
		d.Endpoint = outer.Endpoint
	}
	if d.TokenEnv == "" {
		d.TokenEnv = outer.TokenEnv
	}
	d.Trusted = nil // Each layer's own list counts.
	d.NoLocalFallback = d.NoLocalFallback || outer.NoLocalFallback
	d.EssentialTrafficOnly = d.EssentialTrafficOnly || outer.EssentialTrafficOnly
	return d
}

func (b Brief) within(outer Brief) Brief {
	return Brief{Default: b.Default || outer.Default, Forbidden: b.Forbidden || outer.Forbidden, NoReminder: b.NoReminder || outer.NoReminder}
}

func (r *fileReader) delivery(to *Delivery) fileValue {
	return func(n *yaml.Node, what string) {
		r.fields(n, what, "{endpoint: https://files.example.com, token_env: UPLOAD_TOKEN}",
			fileField{"endpoint", r.text(func(text, _ string) (err error) {
				to.Endpoint, err = CanonicalEndpoint(text)
				return err
			})},
			fileField{"token_env", r.text(func(text, _ string) error {
				if to.TokenEnv = strings.TrimSpace(text); !isVariableName(to.TokenEnv) {
					return errors.New("token_env is the name of a variable, without $; write it like UPLOAD_TOKEN")
				}
				return nil
			})},
			fileField{"local_fallback", r.unless(&to.NoLocalFallback)},
			fileField{"trusted_endpoints", r.list(&to.Trusted, CanonicalEndpoint)},
			fileField{"essential_traffic_only", r.flag(&to.EssentialTrafficOnly)},
		)
	}
}

func (r *fileReader) brief(to *Brief) fileValue {
	return func(n *yaml.Node, what string) {
		r.fields(n, what, "{allow: true, remind: false}", fileField{"allow", r.unless(&to.Forbidden)}, fileField{"remind", r.unless(&to.NoReminder)})
	}
}

func (r *fileReader) defaultView(brief *bool) fileValue {
	return r.text(func(text, what string) error {
		view, err := fileChoose(text, what, "chat", "transcript")
		*brief = view == "chat"
		return err
	})
}

// unless reads a flag that is true by default into its opposite.
func (r *fileReader) unless(off *bool) fileValue {
	return func(n *yaml.Node, what string) {
		on := true
		r.flag(&on)(n, what)
		*off = !on
	}
}
