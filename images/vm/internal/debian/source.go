package debian

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/cordon-run/cordon/images/vm/internal/kernelconfig"
)

var sourcePackage = regexp.MustCompile(`Depends: (linux-source-[0-9][0-9.]*)`)

// MinimalKernel compiles the suite's kernel source with the host's compiler, and returns its vmlinux.
func (b Builder) MinimalKernel(ctx context.Context) (string, error) {
	if err := checkCompiler(); err != nil {
		return "", err
	}
	if err := b.unpack(ctx, "linux-source", sourcePackage); err != nil {
		return "", err
	}
	archive, err := b.one("tree/usr/src/linux-source-*.tar.xz")
	if err != nil {
		return "", err
	}
	return b.compile(ctx, archive)
}

// checkCompiler names all that is missing at once, before anything is downloaded.
func checkCompiler() error {
	var lacking []string
	for _, need := range [][2]string{
		{"bin/gcc", "gcc"}, {"bin/make", "make"}, {"bin/flex", "flex"}, {"bin/bison", "bison"}, {"bin/bc", "bc"},
		{"bin/xz", "xz-utils"}, {"include/gelf.h", "libelf-dev"},
	} {
		if _, err := os.Stat("/usr/" + need[0]); err != nil {
			lacking = append(lacking, need[1])
		}
	}
	if len(lacking) > 0 {
		return fmt.Errorf("%w: the minimal kernel is compiled here; install the Debian packages %s", ErrUnavailable, strings.Join(lacking, " "))
	}
	return nil
}

func (b Builder) compile(ctx context.Context, archive string) (string, error) {
	tree := filepath.Join(b.Scratch, "linux")
	if err := os.Mkdir(tree, 0o700); err != nil {
		return "", err
	}
	if err := b.run(ctx, nil, "tar", "--extract", "--no-same-owner", "--strip-components=1", "--directory=linux", "--file="+archive); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(tree, "minimal.config"), []byte(strings.Join(kernelconfig.Minimal(), "\n")+"\n"), 0o600); err != nil {
		return "", err
	}
	if err := b.make(ctx, "KCONFIG_ALLCONFIG=minimal.config", "alldefconfig"); err != nil {
		return "", fmt.Errorf("configure it: %w", err)
	}
	config, err := os.ReadFile(filepath.Join(tree, ".config"))
	if err != nil {
		return "", err
	}
	if unmet := kernelconfig.Unmet(string(config)); len(unmet) > 0 {
		return "", fmt.Errorf("the source in %s, with this host's compiler, does not take %s; use gcc 12 or later, another suite, or Debian's kernel",
			b.Suite, strings.Join(unmet, ", "))
	}
	b.Say("compiling it, which takes minutes")
	if err := b.make(ctx, "--jobs="+strconv.Itoa(runtime.GOMAXPROCS(0)), "vmlinux"); err != nil {
		return "", fmt.Errorf("compile it: %w", err)
	}
	return filepath.Join(tree, "vmlinux"), nil
}

// make sees the scratch folder as /tmp, since the kernel's makefiles refuse a path
// with a space or a colon. The kernel's banner says nothing of the builder.
func (b Builder) make(ctx context.Context, args ...string) error {
	const script = `mount --no-mtab --bind "$PWD" /tmp && cd /tmp/linux &&
		TMPDIR=/tmp KBUILD_BUILD_USER=cordon KBUILD_BUILD_HOST=cordon exec make --silent "$@"`
	return b.run(ctx, nil, "sh", append([]string{"-c", script, "make"}, args...)...)
}
