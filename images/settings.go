package images

import (
	"fmt"
	"slices"
)

var terminalVariables = []string{"TZ", "TERM", "COLORTERM", "NO_COLOR"}

// inherited lists, with terminalVariables and rootVariables, all the variables
// that a sandbox takes from Cordon's environment.
var inherited = []string{
	"LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE",
	"GOFLAGS", "GOTOOLCHAIN", "CGO_ENABLED", "PYENV_VERSION", "VIRTUAL_ENV", "CONDA_PREFIX", "RUSTUP_TOOLCHAIN",
}

func (h *hostImage) addEnv(path string) {
	h.Env = append(h.Env, h.accountEnv(path)...)
	for _, name := range slices.Concat(terminalVariables, inherited, rootVariables) {
		if value := h.setting(name); value != "" {
			h.Env = append(h.Env, name+"="+value)
		}
	}
}

func (h *hostImage) accountEnv(path string) []string {
	return []string{
		"PATH=" + path, "HOME=" + h.home, "USER=" + h.User.Name, "LOGNAME=" + h.User.Name, "SHELL=" + h.shell,
		// Wherever git was built to look.
		"GIT_CONFIG_SYSTEM=/etc/gitconfig",
		// Otherwise "git status" rewrites the index, which would count as a change.
		"GIT_OPTIONAL_LOCKS=0",
	}
}

func hostShell() string {
	if exists("/bin/bash") {
		return "/bin/bash"
	}
	return "/bin/sh"
}

// addSettings replaces the files that would tell of the host's users and network.
func (h *hostImage) addSettings() {
	u := h.User
	passwd := fmt.Sprintf("root:x:0:0:root:/root:/bin/sh\n%s:x:%d:%d::%s:%s\n", u.Name, u.UID, u.GID, h.home, h.shell)
	group := fmt.Sprintf("root:x:0:\n%s:x:%d:\n", u.Name, u.GID)
	for _, f := range append(h.networkFiles(),
		File{Path: "/etc/passwd", Data: passwd + "nobody:x:65534:65534::/nonexistent:/bin/false\n"},
		File{Path: "/etc/group", Data: group + "nogroup:x:65534:\n"},
		File{Path: "/etc/gitconfig", Data: h.gitConfig()},
	) {
		h.Files, h.Hidden = append(h.Files, f), append(h.Hidden, f.Path)
	}
}

func (h *hostImage) networkFiles() []File {
	return []File{
		{Path: "/etc/hostname", Data: h.Hostname + "\n"},
		{Path: "/etc/hosts", Data: "127.0.0.1 localhost " + h.Hostname + "\n::1 localhost ip6-localhost ip6-loopback\n"},
		// The guest agent answers there. Without a route, a lookup fails at once.
		{Path: "/etc/resolv.conf", Data: "nameserver 198.18.0.1\n"},
	}
}
