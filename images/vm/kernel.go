package vm

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/cordon-run/cordon/images/internal/cache"
	"github.com/cordon-run/cordon/images/vm/internal/debian"
	"github.com/cordon-run/cordon/images/vm/internal/kernel"
	"github.com/cordon-run/cordon/images/vm/internal/kernelconfig"
)

func (r record) kernelKey() string {
	if r.Kernel == MinimalKernel {
		return hash(append([]string{kernelFormat, r.Suite, r.Mirror}, kernelconfig.Minimal()...)...)
	} else if r.Kernel != "" {
		return hash(kernelFormat, r.KernelSum)
	}
	return hash(kernelFormat, r.Suite, r.Mirror)
}

func (b *build) fillKernel(ctx context.Context, dir string, builder debian.Builder) (cache.Notes, error) {
	files, err := b.kernelFiles(ctx, builder)
	if err != nil {
		return cache.Notes{}, err
	}
	err = writePublic(filepath.Join(dir, kernelFile), files.ELF)
	for i, m := range files.modules {
		err = cmp.Or(err, writePublic(filepath.Join(dir, fmt.Sprintf("%02d-%s.ko", i, m.Name)), m.Data))
	}
	return cache.Notes{KernelRelease: files.Release}, err
}

func (b *build) kernelFiles(ctx context.Context, builder debian.Builder) (*kernelFiles, error) {
	if b.own != nil {
		return b.own, nil
	}
	if b.Kernel == MinimalKernel {
		image, err := builder.MinimalKernel(ctx)
		if err != nil {
			return nil, err
		}
		return readKernel(image, "")
	}
	if b.Kernel == "" {
		image, modules, err := builder.Kernel(ctx)
		if err != nil {
			return nil, err
		}
		return readKernel(image, modules)
	}
	files, err := readKernel(b.Kernel, b.Modules)
	if err == nil && files.sum() != b.KernelSum {
		err = fmt.Errorf("%s or its modules have changed", b.Kernel)
	}
	if err != nil {
		return nil, fmt.Errorf("the store's copy is lost, and %w; run \"cordon image build\" on the recipe again", err)
	}
	return files, nil
}

type kernelFiles struct {
	kernel.Kernel
	modules []kernel.Module
}

func readKernel(path, modules string) (*kernelFiles, error) {
	k, err := kernel.Read(path)
	files := &kernelFiles{Kernel: k}
	if err == nil && modules != "" {
		files.modules, err = kernel.Modules(modules, k.Release)
	}
	return files, err
}

func (k *kernelFiles) sum() string {
	sums := []string{hashBytes(k.ELF)}
	for _, m := range k.modules {
		sums = append(sums, hashBytes(m.Data))
	}
	return hash(sums...)
}
