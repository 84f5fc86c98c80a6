package e2b

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"connectrpc.com/connect"
)

// maxMessage bounds a request, and with it one piece of a process's input.
const maxMessage = 32 << 20

// A codec is JSON under one of its two names. The SDKs use no other, so the
// messages are plain structs with the names that Protobuf's JSON has.
type codec string

func (c codec) Name() string                      { return string(c) }
func (codec) Marshal(message any) ([]byte, error) { return json.Marshal(message) }
func (codec) Unmarshal(data []byte, message any) error {
	return json.Unmarshal(data, message)
}

var rpcOptions = connect.WithHandlerOptions(
	connect.WithCodec(codec("json")), connect.WithCodec(codec("json; charset=utf-8")),
	connect.WithCompression("gzip", nil, nil), connect.WithReadMaxBytes(maxMessage))

type nothing struct{}

func unary[In, Out any](f *front, procedure string, handle func(context.Context, visit, *In) (Out, error)) {
	f.inside.Handle("POST "+procedure, connect.NewUnaryHandler(procedure, func(ctx context.Context, r *connect.Request[In]) (*connect.Response[Out], error) {
		out, err := handle(ctx, visitOf(ctx), r.Msg)
		if err != nil {
			return nil, rpcError(err)
		}
		return connect.NewResponse(&out), nil
	}, rpcOptions))
}

// An outlet is the stream that answers a request.
type outlet[Out any] struct {
	*connect.ServerStream[Out]
	// pulse says when the client wants to hear that the stream lives.
	pulse <-chan time.Time
}

func streaming[In, Out any](f *front, procedure string, handle func(context.Context, visit, *In, outlet[Out]) error) {
	f.inside.Handle("POST "+procedure, connect.NewServerStreamHandler(procedure, func(ctx context.Context, r *connect.Request[In], s *connect.ServerStream[Out]) error {
		ticker := time.NewTicker(pulseOf(r.Header()))
		defer ticker.Stop()
		return rpcError(handle(ctx, visitOf(ctx), r.Msg, outlet[Out]{s, ticker.C}))
	}, rpcOptions))
}

func pulseOf(h http.Header) time.Duration {
	const usual = 50
	asked, err := strconv.Atoi(h.Get("Keepalive-Ping-Interval"))
	if err != nil || asked < 1 {
		asked = usual
	}
	return time.Duration(min(asked, usual)) * time.Second
}

// detach returns a context that ends with the request's only until outlive is called.
func detach(request context.Context) (_ context.Context, cancel context.CancelFunc, outlive func() bool) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request))
	return ctx, cancel, context.AfterFunc(request, cancel)
}
