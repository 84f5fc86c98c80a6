// Package cache forwards to images/internal/cache.
package cache

import "github.com/cordon-run/cordon/images/internal/cache"

// These are the shared package's types.
type (
	Job   = cache.Job
	Notes = cache.Notes
)
