// Package upload sends a message's attachments to a remote endpoint.
package upload

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"
	"time"
)

const (
	// maxBytes is the largest file that is sent.
	maxBytes = 30 << 20
	// patience is how long one may take.
	patience = 30 * time.Second

	route     = "/api/oauth/file_upload"
	maxAnswer = 64 << 10
	maxUUID   = 256
)

// A Failure is why a file was not sent: a code for programs, and words.
type Failure struct{ Reason, Words string }

func (f *Failure) Error() string { return f.Words }

// Fail makes a Failure.
func Fail(reason, format string, args ...any) *Failure {
	return &Failure{reason, fmt.Sprintf(format, args...)}
}

// A File is one to send.
type File struct {
	Name, MediaType string
	// Size is what is known before it is opened.
	Size int64
	Open func() (io.ReadSeekCloser, error)
}

// IsImage reports the types that an upload declares.
func IsImage(mediaType string) bool {
	return mediaType == "image/png" || mediaType == "image/jpeg" || mediaType == "image/gif" || mediaType == "image/webp"
}

// Send posts a file once, and returns the id that the endpoint gave it.
func (r Route) Send(ctx context.Context, f File) (uuid string, _ *Failure) {
	if f.Size > maxBytes {
		return "", tooLarge(f.Size)
	}
	content, err := f.Open()
	if err != nil {
		return "", unread(err)
	}
	defer content.Close()
	if f.Size, err = content.Seek(0, io.SeekEnd); err == nil {
		_, err = content.Seek(0, io.SeekStart)
	}
	switch {
	case err != nil:
		return "", unread(err)
	case f.Size > maxBytes:
		return "", tooLarge(f.Size)
	case r.token == "":
		return "", Fail("no_token", "there is no upload token, as %s", r.noToken)
	}
	limited, cancel := context.WithTimeout(ctx, r.Patience)
	defer cancel()
	uuid, err = r.post(limited, f, content)
	if failure, ok := errors.AsType[*Failure](err); ok || err == nil {
		return uuid, failure
	}
	if ctx.Err() != nil {
		return "", Aborted()
	} else if limited.Err() != nil {
		return "", Fail("network_error", "%s did not answer within %v", r.Endpoint, r.Patience)
	} else if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	return "", Fail("network_error", "%s could not be reached: %.200v", r.Endpoint, err)
}

// Aborted is for an upload that was cut short from this side.
func Aborted() *Failure { return Fail("aborted", "the upload was cancelled") }

func tooLarge(size int64) *Failure {
	return Fail("too_large", "it has %d bytes, and an upload may have %d", size, maxBytes)
}

func unread(err error) *Failure { return Fail("read_failed", "it could not be read: %v", err) }

// A source tells its own failure from the connection's.
type source struct{ io.Reader }

func (s source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, unread(err)
	}
	return n, err
}

func (r Route) post(ctx context.Context, f File, content io.Reader) (string, error) {
	head, tail, contentType := envelope(f)
	body := io.MultiReader(bytes.NewReader(head), source{io.LimitReader(content, f.Size)}, bytes.NewReader(tail))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.Endpoint+route, body)
	if err != nil {
		return "", err
	}
	req.ContentLength = int64(len(head)+len(tail)) + f.Size
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("Authorization", "Bearer "+r.token)
	// A bare transport follows no redirect, and on a new connection never retries.
	resp, err := (&http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusCreated {
		return "", r.refusal(resp.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return "", err
	}
	var answer struct {
		UUID string `json:"file_uuid"`
	}
	if json.Unmarshal(data, &answer) != nil || answer.UUID == "" || len(answer.UUID) > maxUUID {
		return "", Fail("bad_response", "%s answered 201 without a file_uuid", r.Endpoint)
	}
	return answer.UUID, nil
}

// envelope returns what goes before and after the file's bytes.
func envelope(f File) (head, tail []byte, contentType string) {
	var text bytes.Buffer
	form := multipart.NewWriter(&text)
	declared := "application/octet-stream"
	if IsImage(f.MediaType) {
		declared = f.MediaType
	}
	name := strings.Map(func(r rune) rune {
		if r < ' ' || r == 0x7f {
			return -1
		}
		return r
	}, strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(f.Name))
	// Neither fails on a buffer.
	_, _ = form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {`form-data; name="file"; filename="` + name + `"`}, "Content-Type": {declared}})
	n := text.Len()
	_ = form.Close()
	return text.Bytes()[:n], text.Bytes()[n:], form.FormDataContentType()
}

// refusal leaves out the endpoint's own words, which a model would read.
func (r Route) refusal(status int) *Failure {
	reason := "http_other"
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusRequestEntityTooLarge:
		reason = fmt.Sprint("http_", status)
	case status/100 == 4 || status/100 == 5:
		reason = fmt.Sprintf("http_%dxx", status/100)
	}
	return Fail(reason, "%s answered %s, and not 201", r.Endpoint, strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status))))
}
