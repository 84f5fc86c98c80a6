package firecracker

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"
	openapi "github.com/go-openapi/runtime/client"
)

const (
	apiHost = "firecracker"
	// maxReply bounds a reply, with its headers.
	maxReply = 16 << 10
)

// A fault is a request that Firecracker turned down.
type fault struct {
	request string
	status  int
	message string
}

func (f *fault) Error() string {
	return fmt.Sprintf("Firecracker answered %s with status %d: %q", f.request, f.status, clip(f.message))
}

// api returns the SDK's client. The SDK's Machine is not used: it starts the
// process itself, logs, forwards signals and gives each request half a second.
func (m *machine) api() *operations.Client {
	transport := openapi.New(apiHost, "/", nil)
	transport.Transport = m
	transport.Debug = false // $DEBUG would switch it on.
	return operations.New(transport, nil)
}

// put sends a request that is newer than the SDK.
func (m *machine) put(ctx context.Context, path string, body any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://"+apiHost+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := m.RoundTrip(request)
	if err != nil {
		return err
	}
	return reply.Body.Close()
}

// RoundTrip lets through only the one status that means success. The SDK would
// follow a redirect, and panics on any other status from 200 to 299.
func (m *machine) RoundTrip(request *http.Request) (*http.Response, error) {
	var status int
	var body []byte
	socket, err := m.converse(request.Context(), apiSocket, func(socket *os.File) error {
		if err := request.Write(socket); err != nil {
			return err
		}
		reply, err := http.ReadResponse(bufio.NewReader(io.LimitReader(socket, maxReply)), request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		status = reply.StatusCode
		body, err = io.ReadAll(reply.Body)
		return err
	})
	if err != nil {
		return nil, err
	}
	socket.Close()
	success := http.StatusNoContent
	if request.Method == http.MethodGet {
		success = http.StatusOK
	}
	if status != success {
		words := models.Error{FaultMessage: string(body)}
		_ = json.Unmarshal(body, &words) // If it is something else, all of it is the message.
		return nil, &fault{request.Method + " " + request.URL.Path, status, words.FaultMessage}
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(bytes.NewReader(body))}, nil
}
