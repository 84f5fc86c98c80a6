package httpapi

import (
	"io"
	"net/http"
	"strconv"
	"time"
)

// A refusal may be ready while its request's body is still on its way. A client that reads as
// it sends must have all of it at once, and so needs its length. One that sends all first
// sees only a broken pipe, unless the rest is read. So such a refusal is held until its handler ends.

// dropTime bounds the reading of that rest.
const dropTime = 30 * time.Second

// holding reports such a refusal.
func (e *exchange) holding() bool { return e.early && e.status >= http.StatusBadRequest }

// refuse sends what is held, and then drops the body.
func (e *exchange) refuse() {
	if !e.holding() {
		return
	}
	e.early = false
	e.Header().Set("Content-Length", strconv.Itoa(len(e.held)))
	e.ResponseWriter.WriteHeader(e.status)
	if _, err := e.Write(e.held); err == nil && e.FlushError() == nil {
		e.body.forget()
		for deadline := time.Now().Add(dropTime); err == nil && time.Now().Before(deadline); {
			_, err = io.CopyN(io.Discard, e.body, 4*slowestRate)
		}
	}
}
