package images

import (
	"fmt"
	"strings"
	"testing"
)

func TestFindUser(t *testing.T) {
	const (
		passwd = "# note\nroot:x:0:0::/root:/bin/sh\nbroken\napp:x:1234:2345::/home/app:/bin/sh\nfar:x:70000:1::/:\n"
		group  = "root:x:0:\nstaff:x:50:other,app\nwheel:x:10:root\napplause:x:60:apple"
	)
	for _, c := range []struct{ named, passwd, want string }{
		{"", passwd, "{root 0 0 [10]} /root"},
		{"", "", "{root 0 0 []} /root"},
		{"root:root", "", "{root 0 0 []} /root"},
		{"app", passwd, "{app 1234 2345 [50]} /home/app"},
		{"1234", passwd, "{app 1234 2345 [50]} /home/app"},
		{"app:wheel", passwd, "{app 1234 10 []} /home/app"},
		{"app:7", passwd, "{app 1234 7 []} /home/app"},
		{":staff", passwd, "{root 0 50 []} /root"},
		{"77", passwd, "{sandbox 77 0 []} "},
		{"65532:65532", "", "{sandbox 65532 65532 []} "},
		{"missing", passwd, `has no user "missing"`},
		{"-1", passwd, `has no user "-1"`},
		{"app:missing", passwd, `has no group "missing"`},
		{"far", passwd, "no id above 65535"},
	} {
		user, home, err := findUser(c.named, c.passwd, group)
		if got := fmt.Sprint(user, " ", home); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("USER %q gave %s and %v, want %s", c.named, got, err, c.want)
		}
	}
}
