package cgroup

import (
	"maps"
	"testing"
)

func TestFindHomes(t *testing.T) {
	const (
		other   = "24 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n25 24 0:22 / /sys/fs/cgroup ro shared:2 - tmpfs cgroup ro,mode=755\n"
		memory  = "31 25 0:27 / /sys/fs/cgroup/memory rw,nosuid shared:9 - cgroup cgroup rw,memory\n"
		pids    = "32 25 0:28 / /sys/fs/cgroup/pids rw,nosuid shared:10 - cgroup cgroup rw,pids\n"
		cpu     = "33 25 0:29 / /sys/fs/cgroup/cpu rw,nosuid shared:11 - cgroup cgroup rw,cpu\n"
		cpuset  = "34 25 0:30 / /sys/fs/cgroup/cpuset rw,nosuid shared:12 - cgroup cgroup rw,cpuset\n"
		unified = "35 25 0:31 / /sys/fs/cgroup/unified rw,nosuid shared:13 - cgroup2 cgroup2 rw,nsdelegate\n"
		v2      = "36 24 0:31 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate,memory_recursiveprot\n"
		partial = "37 24 0:31 /docker/abc /sys/fs/cgroup rw - cgroup2 cgroup rw\n"
	)
	type dirs = map[Controller]string
	for _, c := range []struct {
		name, cgroups, mountinfo string
		want                     homes
	}{
		{"nothing", "", "", homes{}},
		{"nothing mounted", "1:memory:/a\n0::/a\n", other, homes{}},
		{
			"version 1", "4:cpuset:/s\n3:cpu:/\n2:pids:/p\n1:memory:/m/n\n", other + cpuset + memory + pids + cpu,
			homes{v1: dirs{Memory: "/sys/fs/cgroup/memory/m/n", Pids: "/sys/fs/cgroup/pids/p", CPU: "/sys/fs/cgroup/cpu"}},
		},
		{
			"hybrid", "2:memory:/m\n1:name=systemd:/s\n0::/u\n", other + unified + memory,
			homes{v1: dirs{Memory: "/sys/fs/cgroup/memory/m"}, v2: "/sys/fs/cgroup/unified/u"},
		},
		{"version 2", "0::/user.slice/a.scope\n", v2, homes{v2: "/sys/fs/cgroup/user.slice/a.scope"}},
		{"a colon and a space in the name", "0::/a:b c\n", v2, homes{v2: "/sys/fs/cgroup/a:b c"}},
		{
			"mounted together", "1:cpu,cpuacct:/c\n", "33 25 0:29 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n",
			homes{v1: dirs{CPU: "/sys/fs/cgroup/cpu,cpuacct/c"}},
		},
		{"a cgroup namespace", "0::/\n", v2, homes{v2: "/sys/fs/cgroup"}},
		{"outside the cgroup namespace", "0::/../other\n", v2, homes{}},
		{"a mount from outside the cgroup namespace", "0::/\n", "36 24 0:31 /../.. /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n", homes{}},
		{
			"a partial mount of version 1", "1:memory:/docker/abc\n", "31 25 0:27 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n",
			homes{v1: dirs{Memory: "/sys/fs/cgroup/memory"}},
		},
		{"below a partial mount", "0::/docker/abc/job\n", partial, homes{v2: "/sys/fs/cgroup/job"}},
		{"beside a partial mount", "0::/docker/abcd\n", partial, homes{}},
		{"the first mount that shows it", "0::/a\n", partial + unified + v2, homes{v2: "/sys/fs/cgroup/unified/a"}},
		{
			"escapes in the mount table", `0::/a\x2db.scope/job` + "\n", `36 24 0:31 /a\134x2db.scope /my\040cgroups rw - cgroup2 none rw` + "\n",
			homes{v2: "/my cgroups/job"},
		},
		{"broken lines", "0\n0::/a\n", "1 - cgroup2\n\n" + v2, homes{v2: "/sys/fs/cgroup/a"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := findHomes(c.cgroups, c.mountinfo)
			maps.DeleteFunc(got.v1, func(_ Controller, dir string) bool { return dir == "" })
			if got.v2 != c.want.v2 || !maps.Equal(got.v1, c.want.v1) {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}
