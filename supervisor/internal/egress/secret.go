package egress

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/netpolicy/gateway"
	"github.com/cordon-run/cordon/supervisor/internal/layers"
	"github.com/cordon-run/cordon/supervisor/policy"
)

// maxSecret is more than servers take in a header.
const maxSecret = 64 << 10

// readSecrets returns the secrets of the ceiling and the file, and a note on
// each that has no value. A scope can only narrow, so it brings none.
func readSecrets(state *layers.State) (secrets []gateway.Secret, missing []string) {
	for _, layer := range state.Unscoped.Layers() {
		for _, s := range layer.Secrets {
			if slices.ContainsFunc(secrets, func(outer gateway.Secret) bool { return outer.Name == s.Name }) {
				continue
			}
			if value, err := Value(s); err != nil {
				missing = append(missing, fmt.Sprintf("The sandbox has no %s, as %v.", s.Name, err))
			} else {
				secrets = append(secrets, gateway.Secret{Name: s.Name, Value: value, Hosts: s.Hosts})
			}
		}
	}
	return secrets, missing
}

// Value reads a secret, without the space and line ends around it.
func Value(s policy.Secret) (string, error) {
	source, value := "the variable "+s.FromEnv, os.Getenv(s.FromEnv)
	if s.FromFile != "" {
		source = "the file " + s.FromFile
		file, err := os.OpenFile(s.FromFile, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			return "", fmt.Errorf("%s cannot be opened: %w", source, errors.Unwrap(err))
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, maxSecret+1))
		if err != nil {
			return "", fmt.Errorf("%s cannot be read: %w", source, errors.Unwrap(err))
		}
		value = strings.TrimPrefix(string(data), "\uFEFF")
	}
	switch trimmed := strings.TrimSpace(value); {
	case trimmed == "":
		return "", errors.New(source + " on the host is empty or not set")
	case len(value) > maxSecret || strings.ContainsFunc(trimmed, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }):
		return "", errors.New(source + " on the host is not one line of at most 64 KiB, and so cannot go in a header")
	default:
		return trimmed, nil
	}
}
