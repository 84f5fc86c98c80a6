package dial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	lookupTimeout = 10 * time.Second
	answerLife    = 10 * time.Second
	failureLife   = time.Second
	maxAnswers    = 1024
	maxAddresses  = 32
)

// A Resolver looks up names, once for all who ask at about the same time.
type Resolver struct {
	// Lookup and Interfaces are the system's, if nil.
	Lookup     func(ctx context.Context, name string) ([]netip.Addr, error)
	Interfaces func() ([]netip.Addr, error)

	running sync.WaitGroup

	mu      sync.Mutex
	answers map[string]*answer
	own     []netip.Addr
	ownAt   time.Time
}

// An answer's fields are set when done is closed.
type answer struct {
	done    chan struct{}
	cancel  context.CancelFunc
	addrs   []netip.Addr
	err     error
	expires time.Time
}

func (a *answer) stale() bool {
	select {
	case <-a.done:
		return time.Now().After(a.expires)
	default:
		return false
	}
}

// Resolve returns at least one address, or an error. The caller must not change them.
func (r *Resolver) Resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{addr}, nil
	}
	a, err := r.start(ctx, name)
	if err != nil {
		return nil, err
	}
	select {
	case <-a.done:
		return a.addrs, a.err
	case <-ctx.Done():
		return nil, fmt.Errorf("the lookup of %s had no answer: %w", name, ctx.Err())
	}
}

func (r *Resolver) start(ctx context.Context, name string) (*answer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a := r.answers[name]; a != nil && !a.stale() || ctx.Err() != nil {
		return a, ctx.Err()
	}
	if r.answers == nil {
		r.answers = map[string]*answer{}
	}
	if len(r.answers) >= maxAnswers {
		for name, a := range r.answers {
			select {
			case <-a.done:
				delete(r.answers, name)
			default:
			}
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	a := &answer{done: make(chan struct{}), cancel: cancel}
	r.answers[name] = a
	r.running.Go(func() {
		defer cancel()
		defer close(a.done)
		a.addrs, a.err = r.lookup(ctx, name)
		if a.expires = time.Now().Add(answerLife); a.err != nil {
			a.expires = time.Now().Add(failureLife)
		}
	})
	return a, nil
}

func (r *Resolver) lookup(ctx context.Context, name string) (addrs []netip.Addr, err error) {
	if r.Lookup != nil {
		addrs, err = r.Lookup(ctx, name)
	} else {
		addrs, err = net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok { // Its own text names the host's DNS server.
		if dns.IsNotFound {
			return nil, fmt.Errorf("no such host: %s", name)
		}
		return nil, fmt.Errorf("the lookup of %s failed on the host", name)
	}
	if err != nil {
		return nil, err
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("no such host: %s", name)
	}
	addrs = slices.Clone(addrs[:min(len(addrs), maxAddresses)])
	for i := range addrs {
		addrs[i] = addrs[i].Unmap()
	}
	return addrs, nil
}

// Own reports whether the machine has an address. If that cannot be learned, it is taken to.
func (r *Resolver) Own(addr netip.Addr) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.ownAt) > answerLife {
		list := r.Interfaces
		if list == nil {
			list = interfaces
		}
		own, err := list()
		if err != nil {
			return true
		}
		r.own, r.ownAt = own, time.Now()
	}
	return slices.Contains(r.own, addr)
}

func interfaces() (own []netip.Addr, err error) {
	all, err := net.InterfaceAddrs()
	for _, a := range all {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own, err
}

// Close ends the lookups. Every context given to Resolve must be done.
func (r *Resolver) Close() {
	r.mu.Lock()
	for _, a := range r.answers {
		a.cancel()
	}
	r.mu.Unlock()
	r.running.Wait()
}
