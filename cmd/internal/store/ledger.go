package store

import (
	"errors"
	"iter"
)

var (
	// ErrOvertaken is a Ledger's answer to a write that did not know of the last in its scope.
	ErrOvertaken = errors.New("another write came first")
	// ErrUnreachable is in a Ledger's error while it cannot be read or written. A write may have been made all the same.
	ErrUnreachable = errors.New("the fleet's shared state cannot be reached")
)

// A Kind says who is given an entry.
type Kind string

const (
	// Shared entries are for every replica.
	Shared Kind = "shared"
	// Private ones are for whole replicas. Others read them before they write in the scope.
	Private Kind = "private"
	// Last is Shared, and ends its scope, whose other entries may then be dropped.
	Last Kind = "last"
)

// An Entry is one write.
type Entry struct {
	// Seq grows through the whole ledger, and After is that of the scope's entry before this one.
	Seq, After int64
	Scope      string
	Kind       Kind
	Data       []byte
}

// A Ledger is the list of writes that the replicas of a store share.
type Ledger interface {
	// Append returns the entry's Seq, unless its After is no longer the scope's last.
	Append(Entry) (int64, error)
	// Read lists a scope's entries from after a Seq up to now.
	Read(scope string, after int64) iter.Seq2[Entry, error]
	// Lock keeps other processes from taking the same lock, and returns once the replica has the Shared entries so far.
	Lock(name string) (unlock func(), err error)
}
