package connect

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

var publishedRef = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(https?://[^#?\s]+?)(?:/console/#/artifacts|/v1/published)/)?([a-z2-7]{12})([/?].*)?$`)
})

// PublishedID reads a published artifact's id, or its URL on the Link's server and no other.
func (l *Link) PublishedID(ref string) (string, error) {
	parts := publishedRef().FindStringSubmatch(strings.TrimSpace(ref))
	switch {
	case parts == nil || parts[1] == "" && parts[3] != "":
		return "", fmt.Errorf("%.200q is neither a published artifact's id nor its URL; cordon artifact ls lists them", ref)
	case parts[1] != "" && !l.Remote():
		return "", fmt.Errorf("you are not signed in to %s; set CORDON_URL and CORDON_TOKEN for it, or give the id alone", parts[1])
	case parts[1] != "" && sameForAll(parts[1]) != sameForAll(l.url):
		return "", fmt.Errorf("that URL is on %s, and you are signed in to %s, which is $CORDON_URL", parts[1], l.url)
	}
	return parts[2], nil
}

// sameForAll spells a server's URL in one way.
func sameForAll(server string) string {
	u, err := url.Parse(strings.ToLower(strings.TrimRight(server, "/")))
	if err != nil {
		return server
	}
	host, port := u.Hostname(), u.Port()
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if port == map[string]string{"http": "80", "https": "443"}[u.Scheme] {
		port = ""
	}
	return strings.Join([]string{u.Scheme, host, port, u.Path}, " ")
}

// PublishedURL is where the console shows an artifact, if the Link's server has an address for a browser.
func (l *Link) PublishedURL(id string) (address string, ok bool) {
	return strings.TrimRight(l.url, "/") + "/console/#/artifacts/" + id, strings.HasPrefix(l.url, "http")
}
