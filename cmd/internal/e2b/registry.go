package e2b

import (
	"maps"
	"slices"
	"sync"
)

// A registry holds things that belong to a sandbox each.
type registry[K, V comparable] struct {
	mu sync.Mutex
	of map[string]map[K]V
}

func (r *registry[K, V]) add(sandbox string, key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.of == nil {
		r.of = map[string]map[K]V{}
	}
	if r.of[sandbox] == nil {
		r.of[sandbox] = map[K]V{}
	}
	r.of[sandbox][key] = value
}

// remove leaves another value that has come to have the key.
func (r *registry[K, V]) remove(sandbox string, key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.of[sandbox][key] == value {
		delete(r.of[sandbox], key)
	}
	if len(r.of[sandbox]) == 0 {
		delete(r.of, sandbox)
	}
}

func (r *registry[K, V]) get(sandbox string, key K) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.of[sandbox][key]
}

func (r *registry[K, V]) all(sandbox string) []V {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.of[sandbox]))
}
