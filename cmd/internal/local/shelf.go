package local

import (
	"sync"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/published"
)

// Shelf is for a session that no Service holds. It opens a Host at its first use, which release closes.
func Shelf() (open func() (published.Shelf, error), release func() error) {
	var host *Host
	open = sync.OnceValues(func() (_ published.Shelf, err error) {
		if host, err = Open(); err != nil {
			return nil, err
		}
		return host.Shelf(service.User), nil
	})
	return open, func() error {
		if host == nil {
			return nil
		}
		return host.Close()
	}
}
