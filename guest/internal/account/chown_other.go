//go:build !amd64

package account

var olderChowns []uint32
