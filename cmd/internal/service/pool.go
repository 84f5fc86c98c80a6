package service

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/cordon-run/cordon/cmd/internal/store"
)

// openPool has a server's pool measured, and filled for its first clients.
func (s *Service) openPool() error {
	if s.config.Serving == nil || s.IsFront() {
		return nil
	}
	made := promauto.With(s.metrics.registry)
	gauge := func(name, help string, value func() float64) {
		made.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("cordon_pool_ready", "Sandboxes that wait for a session.", func() float64 { return float64(s.sup.PoolStats().Ready) })
	gauge("cordon_pool_pending", "Refills and tear-downs still to do.", func() float64 { return float64(s.sup.PoolStats().Pending) })
	gauge("cordon_pool_bytes", "How much of the pool's memory budget is taken.", func() float64 { return float64(s.sup.PoolStats().Bytes) })
	claims := func(result string, count func() int64) {
		made.NewCounterFunc(prometheus.CounterOpts{
			Name: "cordon_pool_claims_total", Help: "Starts that the pool did and did not serve.", ConstLabels: prometheus.Labels{"result": result},
		}, func() float64 { return float64(count()) })
	}
	claims("hit", func() int64 { return s.sup.PoolStats().Hits })
	claims("miss", func() int64 { return s.sup.PoolStats().Misses })

	o, err := options(store.Recipe{Base: s.config.Serving.Base})
	if err != nil {
		return err
	}
	if err = s.sup.Warm(o); s.IsWorker() {
		return nil // A policy that does not load is its trouble, and may be mended.
	}
	return err
}
