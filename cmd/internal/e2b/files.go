package e2b

import (
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	filesPath   = "/files"
	labelHeader = "X-Metadata-"
	// maxParts bounds a form, whose every file has an entry in the answer.
	maxParts = 100_000
)

func (f *front) fileRoutes() {
	f.inside.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, visit) error{"GET ": f.download, "POST ": f.upload} {
		f.inside.HandleFunc(pattern+filesPath, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r, visitOf(r.Context())); err != nil {
				failInside(w, r, err)
			}
		})
	}
}

// redeem finds the sandbox of a signed URL, which names none.
func (f *front) redeem(r *http.Request) (id, token string, err error) {
	query, operation := r.URL.Query(), "read"
	if r.Method == http.MethodPost {
		operation = "write"
	}
	signature, expiry := query.Get("signature"), query.Get("signature_expiration")
	if signature == "" {
		return "", "", service.Refuse(api.Unauthorized, "the request has neither an access token nor a signature")
	}
	expires, err := number(r, "signature_expiration", 0)
	if err != nil {
		return "", "", err
	}
	id, token, err = f.svc.FindAccess(func(token string) bool {
		sum := sha256.Sum256([]byte(strings.TrimSuffix(strings.Join([]string{query.Get("path"), operation, query.Get("username"), token, expiry}, ":"), ":")))
		return subtle.ConstantTimeCompare([]byte("v1_"+base64.RawStdEncoding.EncodeToString(sum[:])), []byte(signature)) == 1
	})
	switch {
	case err != nil:
	case id == "":
		err = service.Refuse(api.Unauthorized, "invalid signature, or its sandbox is gone")
	case expiry != "" && expires < time.Now().Unix():
		err = service.Refuse(api.Unauthorized, "signature is already expired")
	}
	// What was not signed must not choose the user.
	r.Header.Del("Authorization")
	return id, token, err
}

var errNoPath = service.Refuse(api.Invalid, "the request names no path")

func (f *front) download(w http.ResponseWriter, r *http.Request, v visit) error {
	name := r.URL.Query().Get("path")
	if name == "" {
		return errNoPath
	}
	call := supervisor.FileCall{AsRoot: v.asRoot}
	out := httpapi.NewAttachment(w, name)
	call.Path, call.Into = v.resolve(name), out
	return out.End(f.file(r.Context(), v, call))
}

type written struct {
	Name     string            `json:"name"`
	Path     string            `json:"path"`
	Type     string            `json:"type"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

func (f *front) upload(w http.ResponseWriter, r *http.Request, v visit) (err error) {
	httpapi.StreamBody(w)
	labels := map[string]string{}
	for header, values := range r.Header {
		if name, ok := strings.CutPrefix(header, labelHeader); ok && name != "" {
			labels[strings.ToLower(name)] = values[0]
		}
	}
	all := []written{}
	err = eachUpload(r, func(name string, content io.Reader) error {
		call, from := supervisor.FileCall{AsRoot: v.asRoot, Labels: labels}, &watchedReader{Reader: content}
		call.Path, call.From = v.resolve(name), from
		err := f.file(r.Context(), v, call)
		if broken := from.failure.Load(); broken != nil {
			return errBroken(*broken)
		}
		all = append(all, written{path.Base(call.Path), call.Path, "file", labels})
		return err
	})
	if err = cmp.Or(httpapi.BodyFailure(w), err); err == nil {
		reply(w, http.StatusOK, all)
	}
	return err
}

func errBroken(err error) error {
	return service.Refuse(api.Invalid, "the upload's body is broken: %v", err)
}

// eachUpload takes a form's files, or else the body as one. A path in the query is the only one.
func eachUpload(r *http.Request, save func(name string, content io.Reader) error) (err error) {
	body, only := io.Reader(r.Body), r.URL.Query().Get("path")
	switch encoding := r.Header.Get("Content-Encoding"); strings.ToLower(encoding) {
	case "", "identity":
	case "gzip":
		if body, err = gzip.NewReader(body); err != nil {
			return errBroken(err)
		}
	default:
		return service.Refuse(api.Invalid, "the Content-Encoding is %.100q, and may only be gzip", encoding)
	}
	kind, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if kind != "multipart/form-data" {
		if only == "" {
			return errNoPath
		}
		return save(only, body)
	}
	for form, parts, count := multipart.NewReader(body, params["boundary"]), 0, 0; ; parts++ {
		part, err := form.NextRawPart()
		switch {
		case err == io.EOF && count == 0: //nolint:errorlint // A wrapped one is a form that was cut off.
			return service.Refuse(api.Invalid, `the form has no part named "file"`)
		case err == io.EOF: //nolint:errorlint // Likewise.
			_, err = io.Copy(io.Discard, io.LimitReader(body, 4096)) // The connection can then be used again.
			return err
		case err != nil:
			return errBroken(err)
		case parts == maxParts:
			return service.Refuse(api.Invalid, "the form has more than %d parts; its files up to there were written", maxParts)
		case part.FormName() != "file":
			continue
		}
		// The part's own FileName would drop the folders.
		_, params, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		name := cmp.Or(only, formNames.Replace(params["filename"]))
		if count++; name == "" {
			return errNoPath
		} else if only != "" && count > 1 {
			return service.Refuse(api.Invalid, "the form has several files for the one path in the query; the first was written")
		}
		if err := save(name, part); err != nil {
			return err
		}
	}
}

// formNames undoes how forms escape a file's name.
var formNames = strings.NewReplacer("%22", `"`, "%0A", "\n", "%0D", "\r")

// A watchedReader tells a client's fault from the sandbox's.
type watchedReader struct {
	io.Reader
	failure atomic.Pointer[error]
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.failure.Store(&err)
	}
	return n, err
}
