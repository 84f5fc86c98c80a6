package fileserver

import "golang.org/x/sys/unix"

const nobody = 65534

type owners struct{ user, group idMap }

// An idMap translates the ids of users, or those of groups.
type idMap struct{ own, guest uint32 }

func newOwners(guest uint32) owners {
	return owners{idMap{uint32(unix.Geteuid()), guest}, idMap{uint32(unix.Getegid()), guest}}
}

func (m idMap) toGuest(id uint32) uint32 {
	switch id {
	case m.own:
		return m.guest
	case 0:
		return 0
	}
	return nobody
}

func (m idMap) toHost(id uint32) (int, error) {
	switch id {
	case m.guest:
		return int(m.own), nil
	case 0, nobody:
		return int(id), nil
	}
	return 0, unix.EPERM
}
