package cpu

import "time"

// CounterKHz measures the rate of the time stamp counter, to about one part in 100,000.
func CounterKHz() uint64 {
	first, start := sample()
	time.Sleep(20 * time.Millisecond)
	last, end := sample()
	return uint64(float64(last-first) / end.Sub(start).Seconds() / 1000)
}

// sample reads both clocks as nearly at once as several tries allow.
func sample() (ticks uint64, now time.Time) {
	best := ^uint64(0)
	for range 20 {
		before := counter()
		t := time.Now()
		if span := counter() - before; span < best {
			best, ticks, now = span, before+span/2, t
		}
	}
	return ticks, now
}
