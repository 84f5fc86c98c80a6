package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

//go:embed web
var web embed.FS

// The host's own table of types is not to be relied on.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
}

// pagePolicy allows the console's own files, and no string to be parsed as HTML but by lib/markdown.js.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; media-src blob:; " +
	"frame-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types markdown"

// framePolicy is for the frame that shows an HTML or SVG artifact. It has no origin,
// loads nothing, and runs only frame.js, whose hash goes here.
const framePolicy = "sandbox allow-scripts; default-src 'none'; script-src 'sha256-%s'; style-src 'unsafe-inline'; img-src data:; font-src data:; " +
	"frame-ancestors 'self'; base-uri 'none'; form-action 'none'"

func serveFile(w http.ResponseWriter, r *http.Request) {
	name, policy := cmp.Or(strings.TrimPrefix(r.URL.Path, basePath), "index.html"), pagePolicy
	content, err := web.ReadFile("web/" + name)
	mediaType := mediaTypes[path.Ext(name)]
	if err != nil || mediaType == "" {
		httpapi.Fail(w, service.Refuse(api.NotFound, "the console has no file %.200q", name))
		return
	}
	if name == "frame.html" {
		script, _ := web.ReadFile("web/frame.js") // It is embedded.
		content, policy = fmt.Appendf(content, "<script>%s</script>", script), fmt.Sprintf(framePolicy, digest(script))
	}
	h := w.Header()
	h.Set("Content-Type", mediaType)
	h.Set("Content-Security-Policy", policy)
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Origin-Agent-Cluster", "?1")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-DNS-Prefetch-Control", "off")
	h.Set("Cache-Control", "no-cache")
	h.Set("ETag", `"`+digest(content)+`"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return base64.StdEncoding.EncodeToString(sum[:])
}
