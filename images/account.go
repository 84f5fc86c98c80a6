package images

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxID is the highest user or group that a sandbox has.
const maxID = 65535

// An entry is a line of /etc/passwd or /etc/group.
type entry struct {
	name string
	id   uint32
	// rest holds the fields after the id.
	rest [4]string
}

func parseEntries(file string) (entries []entry) {
	for line := range strings.Lines(file) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) < 3 || fields[0] == "" || fields[0][0] == '#' {
			continue
		}
		if id, ok := parseID(fields[2]); ok {
			e := entry{name: fields[0], id: id}
			copy(e.rest[:], fields[3:])
			entries = append(entries, e)
		}
	}
	return entries
}

func parseID(text string) (uint32, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	return uint32(id), err == nil
}

// lookUp finds a name or a number. A number needs no entry, and neither does root.
func lookUp(entries []entry, wanted string) (entry, bool) {
	id, numeric := parseID(wanted)
	if i := slices.IndexFunc(entries, func(e entry) bool { return numeric && e.id == id || !numeric && e.name == wanted }); i >= 0 {
		return entries[i], true
	}
	return entry{id: id}, numeric || wanted == "root"
}

// findUser reads an image's USER as Docker does: a user, and after a colon the
// group that replaces all of that user's own.
func findUser(named, passwd, group string) (user User, home string, err error) {
	userName, groupName, _ := strings.Cut(named, ":")
	account, ok := lookUp(parseEntries(passwd), cmp.Or(userName, "0"))
	if !ok {
		return user, "", fmt.Errorf("its USER is %q, and its /etc/passwd has no user %q; build it with a user that it has, or a number", named, userName)
	}
	user, home = User{Name: cmp.Or(account.name, "sandbox"), UID: account.id}, account.rest[2]
	if account.name == "" && user.UID == 0 {
		user.Name, home = "root", "/root"
	}
	groups := parseEntries(group)
	if groupName != "" {
		only, ok := lookUp(groups, groupName)
		if !ok {
			return user, "", fmt.Errorf("its USER is %q, and its /etc/group has no group %q; build it with a group that it has, or a number", named, groupName)
		}
		user.GID = only.id
	} else {
		user.GID, _ = parseID(account.rest[0]) // Without one, it is root's.
		for _, g := range groups {
			member := account.name != "" && slices.Contains(strings.Split(g.rest[0], ","), account.name)
			if member && g.id <= maxID && !slices.Contains(user.Groups, g.id) {
				user.Groups = append(user.Groups, g.id)
			}
		}
	}
	if max(user.UID, user.GID) > maxID {
		return user, "", fmt.Errorf("its USER is %d:%d, and a sandbox has no id above %d; build it with a lower one", user.UID, user.GID, maxID)
	}
	return user, home, nil
}
