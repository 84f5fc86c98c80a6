package fleet

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cordon-run/cordon/cmd/internal/fleettest"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/vfs"
)

var cluster *fleettest.Cluster

func TestMain(m *testing.M) {
	cluster = must(fleettest.NewCluster(1))
	m.Run()
	if err := cluster.Close(); err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pair joins two processes' worth to a new fleet.
func pair(t *testing.T) (a, b *Node) {
	t.Parallel()
	a = join(t, service.NewID())
	return a, join(t, a.name)
}

func join(t *testing.T, name string) *Node {
	n := must(Join(t.Context(), Options{URL: cluster.URL, Name: name, Credentials: cluster.Credentials, CA: cluster.Cert, Creates: true, Storage: 2 * leastStorage}))
	t.Cleanup(n.Close)
	return n
}

func ignore(store.Entry) error { return nil }

func noise(size int) []byte {
	data := make([]byte, size)
	must(rand.Read(data))
	return data
}

func connect(t *testing.T, from, to *Node) (near, far net.Conn) {
	near = must(from.tunnels.transport.DialContext(t.Context(), "", to.id+":80"))
	must(near.Write([]byte{1}))
	far = must(to.Listen().Accept())
	must(far.Read(make([]byte, 1)))
	return near, far
}

func TestATunnelHoldsItsWriterUp(t *testing.T) {
	a, b := pair(t)
	near, far := connect(t, a, b)
	data := noise(4 * window * frameSize)
	check(t, near.SetWriteDeadline(time.Now().Add(time.Second)))
	taken, err := near.Write(data)
	if !errors.Is(err, os.ErrDeadlineExceeded) || taken > (window+1)*frameSize {
		t.Fatalf("with no reader it took %d bytes, and gave %v", taken, err)
	}
	check(t, near.SetWriteDeadline(time.Time{}))
	go func() {
		must(near.Write(data[taken:]))
		near.Close()
	}()
	if got := must(io.ReadAll(far)); !bytes.Equal(got, data) {
		t.Errorf("%d bytes arrived, which are not the %d", len(got), len(data))
	}
}

func TestATunnelEndsAtAGap(t *testing.T) {
	a, b := pair(t)
	near, far := connect(t, a, b)
	lossy := a.tunnels.all()[0]
	lossy.mu.Lock()
	lossy.sent++
	lossy.mu.Unlock()
	must(near.Write([]byte("after the gap")))
	if got := must(io.ReadAll(far)); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}

func TestOneOfSeveralWritersWins(t *testing.T) {
	a, b := pair(t)
	var writing sync.WaitGroup
	won := make(chan []byte, 8)
	for i := range cap(won) {
		writing.Go(func() {
			data := noise(chunkSize + maxInline)
			if _, err := []*Node{a, b}[i%2].Append(store.Entry{Scope: "s", Kind: store.Shared, Data: data}); err == nil {
				won <- data
			} else if !errors.Is(err, store.ErrOvertaken) {
				t.Error(err)
			}
		})
	}
	writing.Wait()
	if len(won) != 1 {
		t.Fatalf("%d have won", len(won))
	}
	var read []byte
	for e, err := range a.Read("s", 0) {
		check(t, err)
		read = append(read, e.Data...)
	}
	if !bytes.Equal(read, <-won) {
		t.Error("the ledger has another entry than the winner's")
	}
}

func TestASweepSparesWhatIsUsed(t *testing.T) {
	a, b := pair(t)
	ctx := t.Context()
	check(t, a.Feed(ctx, true, ignore))
	pack := func(by *Node, content []byte) string {
		dir := t.TempDir()
		check(t, os.WriteFile(dir+"/f", content, 0o600))
		return must(new(vfs.Packer).Pack(ctx, dir, nil, by.Depot()))
	}
	unpacks := func(name string) error { return new(vfs.Packer).Unpack(ctx, t.TempDir(), name, b.Depot()) }
	old := noise(2 * chunkSize)
	used, unused := pack(a, noise(2*chunkSize)), pack(a, old)
	check(t, a.ShareArtifact(ctx, "made", bytes.NewReader(noise(chunkSize))))
	packs := func() ([][]byte, error) { return [][]byte{[]byte(used)}, nil }

	check(t, a.Sweep(ctx, packs))
	check(t, unpacks(unused))
	check(t, a.sweep(ctx, time.Now().Add(sweepAge), packs))
	check(t, errors.Join(unpacks(used), b.FetchArtifact(ctx, "made", io.Discard)))
	if err := unpacks(unused); err == nil || !strings.Contains(err.Error(), "has lost") {
		t.Errorf("what nothing uses gave %v", err)
	}
	check(t, unpacks(pack(b, old)))

	check(t, a.sweep(ctx, time.Now().Add(artifactAge+sweepAge), packs))
	if err := b.FetchArtifact(ctx, "made", io.Discard); err == nil || !strings.Contains(err.Error(), "no longer") {
		t.Errorf("an old artifact gave %v", err)
	}
}

func TestASweepFreesAFullFleet(t *testing.T) {
	a, _ := pair(t)
	ctx := t.Context()
	check(t, a.Feed(ctx, true, ignore))
	if err := a.ShareArtifact(ctx, "large", bytes.NewReader(noise(3*leastStorage))); !errors.Is(err, errFull) {
		t.Fatalf("more than fits gave %v", err)
	}
	for size := chunkSize; size > 0; {
		if _, err := a.contents.add(ctx, message(a.subject("contents", "filler", service.NewID()), make([]byte, size-1))); err != nil {
			size /= 2
		}
	}
	check(t, a.sweep(ctx, time.Now().Add(sweepAge), func() ([][]byte, error) { return nil, nil }))
	check(t, a.ShareArtifact(ctx, "small", bytes.NewReader(noise(leastStorage))))
}

func TestANewcomerDoesNotAwaitWhatWasSwept(t *testing.T) {
	a, _ := pair(t)
	ctx := t.Context()
	check(t, a.Feed(ctx, true, ignore))
	must(a.Append(store.Entry{Scope: "s", Kind: store.Last, After: must(a.Append(store.Entry{Scope: "s", Kind: store.Shared}))}))
	check(t, a.Sync(ctx))
	check(t, a.sweep(ctx, time.Now().Add(sweepAge), func() ([][]byte, error) { return nil, nil }))
	newcomer := join(t, a.name)
	check(t, newcomer.Feed(ctx, false, ignore))
	check(t, newcomer.Await(ctx, a.Seen()))
}

func TestAFollowerOutlastsItsConsumer(t *testing.T) {
	a, b := pair(t)
	ctx, taken := t.Context(), make(chan int64, 10)
	check(t, a.Feed(ctx, true, func(e store.Entry) error { taken <- e.Seq; return nil }))
	var seq int64
	for range 2 {
		seq = must(b.Append(store.Entry{Scope: "s", Kind: store.Private, After: seq}))
		if check(t, a.Sync(ctx)); len(taken) != 1 || <-taken != seq {
			t.Fatalf("the entry %d did not come once", seq)
		}
		check(t, b.ledger.DeleteConsumer(ctx, <-b.ledger.ConsumerNames(ctx).Name()))
	}
}

func TestAMemberWhoseBeatHasExpiredIsDead(t *testing.T) {
	a, b := pair(t)
	must(b.Announce(func() service.Member { return service.Member{Worker: true} }))
	b.Close()
	check(t, a.Watch(t.Context(), false))
	check(t, a.roll.Purge(t.Context(), jetstream.WithPurgeSubject(a.memberSubject(b.id))))
	for _, waited := range []time.Duration{deadTime / 2, deadTime} {
		a.members.mu.Lock()
		a.members.latest = a.members.latest.Add(waited)
		a.members.mu.Unlock()
		if a.judge(); a.Alive(b.id) != (waited < deadTime) {
			t.Errorf("after %v more, it is alive: %v", waited, a.Alive(b.id))
		}
	}
}
