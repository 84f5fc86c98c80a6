// Package growth_test measures what ten times the input costs. The internal
// folders of supervisor, guest and images link to this file, since no package that
// all four can import is private.
package growth_test

import (
	"runtime"
	"syscall"
	"testing"
)

// A job prepares work of a given size, and returns the part that is measured.
type job func(b *testing.B, size int) (work func())

// measure reports the processor time and the bytes allocated for ten times the
// usual size, as multiples of those for the usual size. So 10 is linear.
func measure(b *testing.B, name string, usual int, prepare job) {
	b.Run(name, func(b *testing.B) {
		var small, large cost
		for b.Loop() {
			// Ten small jobs in a row meet the garbage collector as a large one does.
			var works []func()
			for range 10 {
				works = append(works, prepare(b, usual))
			}
			small.add(b, works...)
			large.add(b, prepare(b, 10*usual))
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(small.nanoseconds/10/1e6/float64(b.N), "ms-at-1x")
		b.ReportMetric(10*large.nanoseconds/small.nanoseconds, "time-ratio")
		b.ReportMetric(10*large.bytes/small.bytes, "bytes-ratio")
	})
}

type cost struct{ nanoseconds, bytes float64 }

func (c *cost) add(b *testing.B, works ...func()) {
	runtime.GC()
	before := spent(b)
	for _, work := range works {
		work()
	}
	after := spent(b)
	c.nanoseconds += after.nanoseconds - before.nanoseconds
	c.bytes += after.bytes - before.bytes
}

func spent(b *testing.B) cost {
	var memory runtime.MemStats
	var usage syscall.Rusage
	runtime.ReadMemStats(&memory)
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return cost{float64(usage.Utime.Nano() + usage.Stime.Nano()), float64(memory.TotalAlloc)}
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// numbered joins what part gives for each number below n.
func numbered(n int, part func(i int) string) string {
	var all []byte
	for i := range n {
		all = append(all, part(i)...)
	}
	return string(all)
}
