package fileserver

import "time"

const wroteInterval = 20 * time.Millisecond

// throttle has f called after every poke, with pauses in between. It uses a
// goroutine because a guest that stops reading blocks the server's own.
func throttle(f func()) (poke, stop func()) {
	due, done := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(done)
		for range due {
			f()
			time.Sleep(wroteInterval)
		}
	}()
	poke = func() {
		select {
		case due <- struct{}{}:
		default:
		}
	}
	return poke, func() {
		close(due)
		<-done
	}
}
