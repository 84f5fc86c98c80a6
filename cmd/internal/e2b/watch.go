package e2b

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
)

const (
	// maxUnfetched bounds the changes that wait for a client, as cost counts them: some 10,000.
	maxUnfetched = 4 << 20
	// lastFetch is how long a watcher that has ended can still be asked why.
	lastFetch = 10 * time.Minute
)

var changeTypes = map[wire.Change]string{
	wire.Created: "EVENT_TYPE_CREATE", wire.Written: "EVENT_TYPE_WRITE", wire.Removed: "EVENT_TYPE_REMOVE",
	wire.Renamed: "EVENT_TYPE_RENAME", wire.Chmodded: "EVENT_TYPE_CHMOD",
}

// A watcher keeps a folder's changes until they are fetched.
type watcher struct {
	stop context.CancelFunc
	// more says that there may be changes. done is closed once err is set, which is never nil.
	more, done chan struct{}
	err        error

	mu      sync.Mutex
	changes []change
	held    int
}

// watch returns once every later change will be seen. The watcher lasts until stop.
func (f *front) watch(request context.Context, v visit, in *fileRequest) (*watcher, error) {
	ctx, cancel, outlive := detach(request)
	w := &watcher{stop: cancel, more: make(chan struct{}, 1), done: make(chan struct{})}
	watching := make(chan struct{})
	call, began := callFor(v, wire.Watch, in), sync.OnceFunc(func() { close(watching) })
	call.Each = func(e sandbox.FileEvent) error {
		if began(); changeTypes[e.Change] == "" {
			return nil
		} else if !in.IncludeEntry {
			e.Entry = nil
		}
		return w.add(e)
	}
	go func() {
		defer close(w.done)
		defer cancel()
		if w.err = f.file(ctx, v, call); w.err == nil {
			w.err = errorf(connect.CodeNotFound, "the folder %s has been removed", call.Path)
		}
	}()
	select {
	case <-watching:
		outlive()
		return w, nil
	case <-w.done:
		return nil, w.err
	}
}

func (w *watcher) add(e sandbox.FileEvent) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held += cost(e); w.held > maxUnfetched {
		return fmt.Errorf("the watch ended, as %d changes were waiting to be fetched", len(w.changes))
	}
	w.changes = append(w.changes, change{e.Name, changeTypes[e.Change], entryOf(e.Entry)})
	select {
	case w.more <- struct{}{}:
	default:
	}
	return nil
}

// fetch has an error only once there will be no more.
func (w *watcher) fetch() (changes []change, err error) {
	select {
	case <-w.done:
		err = w.err
	default:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if changes, w.changes, w.held = w.changes, nil, 0; len(changes) > 0 {
		return changes, nil
	}
	return nil, err
}

func (f *front) watchDir(ctx context.Context, v visit, in *fileRequest, out outlet[watchResponse]) error {
	w, err := f.watch(ctx, v, in)
	if err != nil {
		return err
	}
	defer w.stop()
	for err = out.Send(&watchResponse{Start: &nothing{}}); err == nil; {
		select {
		case <-w.more:
		case <-w.done:
		case <-out.pulse:
			err = out.Send(&watchResponse{Keepalive: &nothing{}})
			continue
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		var changes []change
		changes, err = w.fetch()
		for i := 0; i < len(changes) && err == nil; i++ {
			err = out.Send(&watchResponse{Filesystem: &changes[i]})
		}
	}
	if connect.CodeOf(err) == connect.CodeNotFound {
		return nil // The folder is gone, which is no fault.
	}
	return err
}

func (f *front) createWatcher(ctx context.Context, v visit, in *fileRequest) (watcherID, error) {
	w, err := f.watch(ctx, v, in)
	if err != nil {
		return watcherID{}, err
	}
	id := rand.Text()
	f.watchers.add(v.id, id, w)
	go func() {
		<-w.done
		time.AfterFunc(lastFetch, func() { f.watchers.remove(v.id, id, w) })
	}()
	return watcherID{id}, nil
}

func (f *front) findWatcher(v visit, id string) (*watcher, error) {
	if w := f.watchers.get(v.id, id); w != nil {
		return w, nil
	}
	return nil, errorf(connect.CodeNotFound, "the sandbox has no watcher %.100q", id)
}

func (f *front) watcherEvents(_ context.Context, v visit, in *watcherID) (out eventsResponse, err error) {
	w, err := f.findWatcher(v, in.WatcherID)
	if err == nil {
		out.Events, err = w.fetch()
	}
	return out, err
}

func (f *front) removeWatcher(_ context.Context, v visit, in *watcherID) (nothing, error) {
	w, err := f.findWatcher(v, in.WatcherID)
	if err == nil {
		w.stop()
		_, _ = w.fetch() // It frees what waited.
		f.watchers.remove(v.id, in.WatcherID, w)
	}
	return nothing{}, err
}
