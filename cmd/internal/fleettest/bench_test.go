package fleettest

import (
	"slices"
	"testing"
	"time"

	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// BenchmarkCall takes turns between a server and a fleet whose NATS is a cluster of three, with TLS.
func BenchmarkCall(b *testing.B) {
	f := shared.NewFleet(b)
	f.Env = []string{"CORDON_TOKEN=" + adminToken}
	front := f.Fronts(1)[0]
	f.Workers(1)
	alone := &Process{args: []string{f.cordon, "serve", "--listen", "127.0.0.1:0"}, log: f.dir + "/alone.log"}
	alone.env = append([]string{"HOME=" + f.dir + "/alone", "PATH=/usr/bin:/bin"}, f.Env...)
	f.must(alone.Start())
	defer func() { f.must(alone.Stop()) }()

	var calls [2]func() time.Duration
	for i, address := range []string{must(alone.Await(`msg=listening url=http://(\S+)`)), front.Address} {
		c := must(api.NewClient(api.Config{URL: "http://" + address, Token: adminToken}))
		session := must(c.NewSession(b.Context(), api.NewSession{})).ID
		calls[i] = func() time.Duration {
			began := time.Now()
			if result := must(c.Do(b.Context(), session, bash("", "true"), api.CallOptions{})); result.Status != supervisor.OK {
				b.Fatal(result.Content)
			}
			return time.Since(began)
		}
	}
	var times [2][]time.Duration
	for b.Loop() {
		for i, call := range calls {
			times[i] = append(times[i], call())
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[b.N/2].Seconds() * 1000 }
	b.ReportMetric(median(0), "ms-alone")
	b.ReportMetric(median(1), "ms-fleet")
	b.ReportMetric(median(1)/median(0), "ratio")
}
