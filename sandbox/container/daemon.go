package container

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/errdefs"
	"github.com/containerd/errdefs/pkg/errgrpc"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/status"
)

const (
	// namespace is Cordon's own in containerd.
	namespace = "cordon"
	// answerTime bounds the first answer, and workTime a container's start or removal.
	answerTime = 5 * time.Second
	workTime   = 30 * time.Second
)

// A daemon is a connection to containerd.
type daemon struct {
	*containerd.Client
	address string
}

func dial(address string) (*daemon, error) {
	if err := probe(address); err != nil {
		return nil, err
	}
	client, err := containerd.New(address, containerd.WithDefaultNamespace(namespace), containerd.WithDefaultRuntime(runc), containerd.WithTimeout(answerTime))
	if err != nil {
		return nil, unavailable(fmt.Sprintf("containerd cannot be reached at %s (%v)", address, err), startFix)
	}
	return &daemon{client, address}, nil
}

const startFix = "start containerd, or name its socket in CONTAINERD_ADDRESS"

// probe says at once what the client would retry until its time is up.
func probe(address string) error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	switch err := unix.Connect(fd, &unix.SockaddrUnix{Name: address}); {
	case errors.Is(err, unix.EACCES):
		return unavailable("this user may not use containerd's socket "+address,
			"run Cordon as root, or give the socket a group of yours with gid under [grpc] in containerd's config.toml, which is as good as root")
	case err != nil:
		return unavailable(fmt.Sprintf("no containerd listens at %s (%v)", address, err), startFix)
	}
	// A rootless one has other ids than the host's, and could not run the agent as this user.
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err == nil && peer.Uid != 0 {
		return unavailable(fmt.Sprintf("what listens at %s runs as user %d, and a rootless containerd is not supported", address, peer.Uid),
			"use one that runs as root, or --tier namespace, which needs none")
	}
	return err
}

func (d *daemon) version(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	v, err := d.Version(ctx)
	return v.Version, d.explain("give its version", err)
}

// explain marks the errors that the host is the cause of.
func (d *daemon) explain(doing string, err error) error {
	switch err = native(err); {
	case err == nil:
		return nil
	// The second is gRPC's own giving up on the greeting, which may come first.
	case errdefs.IsDeadlineExceeded(err), errdefs.IsUnavailable(err) && strings.Contains(err.Error(), "use of closed network connection"):
		return unavailable(fmt.Sprintf("containerd at %s took too long to %s", d.address, doing), "look at its log, or restart it")
	case errdefs.IsUnavailable(err):
		return unavailable(fmt.Sprintf("containerd at %s does not answer (%v)", d.address, err), startFix)
	case strings.Contains(err.Error(), "binary not installed"), strings.Contains(err.Error(), "executable file not found"):
		return unavailable(fmt.Sprintf("containerd cannot find the runtime (%v)", err), "install it on containerd's PATH, or choose another with --runtime")
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// native gives an error its class. Some of the client's services have done so already.
func native(err error) error {
	if _, raw := status.FromError(err); raw {
		return errgrpc.ToNative(err)
	}
	return err
}

func (d *daemon) close() { _ = d.Close() } // Nothing is left to send.
