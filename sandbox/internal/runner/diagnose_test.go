package runner

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRestriction(t *testing.T) {
	for _, c := range []struct {
		host host
		err  error
		fix  string
	}{
		{host{maxUserNamespaces: "0"}, unix.ENOSPC, "user.max_user_namespaces="},
		{host{unprivilegedClone: "0"}, unix.EPERM, "unprivileged_userns_clone=1"},
		{host{appArmorRestricts: "1"}, unix.EACCES, "apparmor_parser"},
		{host{appArmorRestricts: "1", filtered: true, container: true}, unix.EPERM, "seccomp=unconfined"},
		{host{filtered: true}, unix.EPERM, "RestrictNamespaces"},
		{host{container: true}, unix.EPERM, "systempaths=unconfined"},
		{host{appArmorRestricts: "1"}, unix.ENOMEM, ""},
	} {
		if cause, fix := c.host.restriction(c.err); !strings.Contains(fix, c.fix) || (cause == "") != (c.fix == "") {
			t.Errorf("%+v gives %q and %q", c, cause, fix)
		}
	}
}
