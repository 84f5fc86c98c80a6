package fileserver

import (
	"math"

	"golang.org/x/sys/unix"
)

const nobody = 65534

// SameIDs is the GuestID for a guest that has the users of the server's own
// sandbox. Each request is then served as the user who made it, for which Serve
// needs a locked thread.
const SameIDs = math.MaxUint32

type owners struct {
	user, group idMap
	// acting holds the user and group that the thread has for files.
	acting [2]uint32
}

// An idMap translates the ids of users, or those of groups.
type idMap struct{ own, guest uint32 }

func newOwners(guest uint32) owners {
	uid, gid := uint32(unix.Geteuid()), uint32(unix.Getegid())
	if guest == SameIDs {
		// From here on the kernel grants the rights over files to root alone.
		_ = unix.Setfsuid(0) // It never reports a failure.
		_ = unix.Setfsuid(int(uid))
	}
	return owners{idMap{uid, guest}, idMap{gid, guest}, [2]uint32{uid, gid}}
}

// become has the host's kernel check a request, and own what it makes, as the
// guest's user. A sandbox with one id stays as it is.
func (o *owners) become(uid, gid uint32) {
	if ids := [2]uint32{uid, gid}; o.user.guest == SameIDs && ids != o.acting {
		_, _ = unix.Setfsuid(int(uid)), unix.Setfsgid(int(gid)) // Likewise.
		o.acting = ids
	}
}

func (m idMap) toGuest(id uint32) uint32 {
	if m.guest == SameIDs {
		return id
	}
	switch id {
	case m.own:
		return m.guest
	case 0:
		return 0
	}
	return nobody
}

func (m idMap) toHost(id uint32) (int, error) {
	if m.guest == SameIDs {
		return int(id), nil
	}
	switch id {
	case m.guest:
		return int(m.own), nil
	case 0, nobody:
		return int(id), nil
	}
	return 0, unix.EPERM
}
