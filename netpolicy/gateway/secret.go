package gateway

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/cordon-run/cordon/netpolicy"
)

const maxSecret = 16 << 10

// A Secret is known in the sandbox only by a placeholder.
type Secret struct {
	Name, Value string
	// Hosts are the entries that may get it. One without a port means every port. They allow no connection.
	Hosts []string
}

type secret struct {
	name, value, placeholder string
	hosts                    *netpolicy.Set
}

func compileSecrets(given []Secret) (secrets []secret, err error) {
	for _, s := range given {
		hosts, err := netpolicy.NewSet(s.Hosts)
		switch {
		case err != nil:
			return nil, fmt.Errorf("a host of the secret %s: %w", s.Name, err)
		case s.Name == "" || strings.ContainsAny(s.Name, "=\x00"):
			return nil, fmt.Errorf("%.60q cannot be a secret's name; write that of a variable, such as GITHUB_TOKEN", s.Name)
		case slices.ContainsFunc(secrets, func(other secret) bool { return other.name == s.Name }):
			return nil, fmt.Errorf("the secret %s is given twice; keep one", s.Name)
		case len(s.Hosts) == 0:
			return nil, fmt.Errorf("the secret %s has no hosts; name those that may get it", s.Name)
		}
		// A header loses the space around it, and what came back would not be found.
		value := strings.TrimSpace(s.Value)
		if value == "" || len(value) > maxSecret || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the secret %s cannot be sent in a header; it must be one line of 1 to %d bytes", s.Name, maxSecret)
		}
		secrets = append(secrets, secret{name: s.Name, value: value, hosts: hosts})
	}
	return secrets, nil
}

// adoptSecrets gives new rules their placeholders and masks. It needs mu.
func (g *Gateway) adoptSecrets(r, earlier *rules) {
	if earlier != nil {
		r.masks = earlier.masks
	}
	for i, s := range r.secrets {
		if g.placeholders[s.name] == "" {
			g.placeholders[s.name] = "cordon_placeholder_" + strings.ToLower(rand.Text())
		}
		r.secrets[i].placeholder = g.placeholders[s.name]
		r.masks = r.masks.With(s.value)
	}
}

// Placeholders returns NAME=placeholder for each secret. A name keeps its placeholder for the session.
func (g *Gateway) Placeholders() (env []string) {
	for _, s := range g.rules.Load().secrets {
		env = append(env, s.name+"="+s.placeholder)
	}
	return env
}

func (r *rules) secretsFor(host string, port int) (secrets []secret) {
	for _, s := range r.secrets {
		if s.hosts.Contains(host, port) {
			secrets = append(secrets, s)
		}
	}
	return secrets
}

// reveal turns placeholders into secrets, and returns the Basic credentials that it has made of them.
func reveal(h http.Header, secrets []secret) (credentials []string) {
	replace := func(text string) string {
		for _, s := range secrets {
			text = strings.ReplaceAll(text, s.placeholder, s.value)
		}
		return text
	}
	for _, values := range h {
		for i, value := range values {
			values[i] = replace(value)
			scheme, encoded, _ := strings.Cut(value, " ")
			if !strings.EqualFold(scheme, "Basic") {
				continue
			}
			plain, err := base64.RawStdEncoding.DecodeString(strings.Trim(encoded, " ="))
			if revealed := replace(string(plain)); err == nil && revealed != string(plain) {
				encoded = base64.StdEncoding.EncodeToString([]byte(revealed))
				values[i], credentials = scheme+" "+encoded, append(credentials, encoded)
			}
		}
	}
	return credentials
}
