package images

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

// Bare returns what a sandbox needs on top of a root file system of its own:
// HOME, /tmp, the named cache, an account and an environment. It shows none of
// the host's programs or caches.
func Bare(o HostOptions) (*Image, error) {
	h := &hostImage{HostOptions: o, Image: Image{Release: func() {}}, home: ownHome, shell: "/bin/bash", bare: true}
	h.addBareEnv()
	h.addSettings()
	h.Files = append(h.Files, File{Path: "/etc/mtab", Link: "/proc/self/mounts"})
	if err := errors.Join(h.addScratch(), h.addCaches()); err != nil {
		h.Release()
		return nil, fmt.Errorf("prepare HOME and /tmp: %w", err)
	}
	return &h.Image, nil
}

func (h *hostImage) addBareEnv() {
	// The host's locale would be missing.
	h.Env = append(h.accountEnv(defaultPath), "LANG=C.UTF-8")
	for _, name := range terminalVariables {
		if value := os.Getenv(name); value != "" {
			h.Env = append(h.Env, name+"="+value)
		}
	}
}

// System returns the host's system folders alone, read-only.
func System(o HostOptions) (*Image, error) {
	h := &hostImage{HostOptions: o, Image: Image{Env: []string{"PATH=" + defaultPath}, Release: func() {}}}
	h.Hidden = slices.Concat(o.Hidden, systemSecrets)
	h.findSystem()
	if err := h.addSystem(); err != nil {
		return nil, fmt.Errorf("show the host's system folders: %w", err)
	}
	return &h.Image, nil
}
