VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LINT_VERSION := 2.12.2
LINT := .tools/golangci-lint-$(LINT_VERSION)
SRT := .tools/node_modules/.bin/srt

# Nothing here uses debugging data, and the vendors' SDKs, which wait for a network,
# take minutes to optimise. All targets have the same flags, to share what is compiled.
QUICK := -gcflags=all=-dwarf=false $(foreach sdk,anthropics openai,'-gcflags=github.com/$(sdk)/...=-dwarf=false -N -l')
export GOFLAGS := $(if $(findstring -dwarf,$(GOFLAGS)),,$(QUICK)) $(GOFLAGS)

BIN := bin
ARCHS := amd64 arm64

.PHONY: build programs dist image demo test test-all test-fleet test-dist fuzz soak test-vm test-firecracker lint bench clean

# Static binaries in bin/. Root's sandboxes run the agent as another user.
# The interpreter carries no version: compiled code is cached by its hash.
build: programs
	GOOS=wasip1 GOARCH=wasm go build -trimpath -buildvcs=false -ldflags '-s -w' -o bin/cordon-js.wasm ./images/wasm/cordon-js
	@chmod a+rx bin/cordon-guest bin/cordon-js.wasm

programs:
	CGO_ENABLED=0 go build -trimpath -o $(BIN)/ \
		-ldflags '-s -w -X github.com/cordon-run/cordon/cmd/internal/cli.release=$(VERSION)' ./cmd/...

# A tarball and a .deb for each of ARCHS, in bin/dist.
dist: build
	VERSION=$(VERSION) scripts/dist/build.sh $(ARCHS)

# The microvm tier's kernel and root file system, which its first use would build.
image: build
	scripts/need.sh mmdebstrap
	bin/cordon image build

demo: build
	@scripts/demo.sh

# What the tests need is fetched while the compiler works.
test:
	@scripts/test.sh --prepare & $(MAKE) --no-print-directory lint; status=$$?; wait; exit $$status
	scripts/test.sh
	scripts/test-fleet.sh
	@scripts/lab/test-firecracker.sh

# What test leaves out to save time: every package for arm64, and every VM test for both users.
test-all: lint
	GOARCH=arm64 go vet ./...
	scripts/test.sh ./...
	scripts/test-fleet.sh

# Fronts, workers and NATS clusters, as processes on loopback.
test-fleet: build
	scripts/test-fleet.sh

# Installing in each way, and embedding.
test-dist:
	$(MAKE) dist ARCHS=$$(go env GOHOSTARCH)
	scripts/dist/test.sh

# Each fuzz target in turn.
FUZZTIME := 30s
fuzz:
	scripts/fuzz.sh $(FUZZTIME)

# 1,000 kills in three tiers, and then 100,000 calls. The container tier needs root.
SEED := 1
SOAK := CGO_ENABLED=0 CORDON_TEST_BIN=$(CURDIR)/bin go test -trimpath -count=1 -timeout=0 -v ./cmd/internal/soaktest
soak: build
	scripts/need.sh qemu mmdebstrap containerd runc
	$(SOAK) -seed $(SEED) -kills 920 -run Kills
	$(SOAK) -seed $(SEED) -kills 200 -skip Kills
	$(SOAK) -seed $(SEED) -kills 60 -run Kills -tier container
	$(SOAK) -seed $(SEED) -kills 20 -run Kills -tier microvm
	$(SOAK) -run '^$$' -bench . -benchtime 100000x

# The same sandbox on a stock kernel with cgroups v2, under emulation.
test-vm:
	scripts/lab/test-vm.sh

# The microvm tier on a real Firecracker, if there is one. Without KVM, under emulation.
test-firecracker:
	@scripts/lab/test-firecracker.sh

# With build's settings, so that the two share what is compiled.
lint: export CGO_ENABLED := 0
lint: export GOFLAGS += -trimpath
lint: export GOGC := 400
lint: export GOMEMLIMIT := 3GiB
# The linter files its findings by content, yet looks for their nolint comments at the
# path where it first saw them. So a checkout at another path needs another cache.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache$(CURDIR)
lint: $(LINT)
	go build ./...
	GOARCH=arm64 go vet ./guest/... ./sandbox/namespace ./sandbox/internal/... ./sandbox/microvm/internal/cpu
	GOOS=wasip1 GOARCH=wasm go vet ./images/wasm/cordon-js
	go vet ./...
	$(LINT) run ./...

# BENCH takes more flags, such as --compare FILE. The image has a store of its own, to leave yours as it is.
bench: export CORDON_IMAGES ?= $(CURDIR)/.tools/images
bench: build $(SRT)
	scripts/need.sh bwrap runc runsc containerd busybox cc git clang qemu mmdebstrap socat rg flex bison bc libelf
	bin/cordon image build --kernel minimal
	PATH="$$PATH:$(CURDIR)/$(dir $(SRT))" bin/cordon bench --only all --out bin/bench $(BENCH)

clean:
	rm -rf bin .tools

$(LINT):
	scripts/linter.sh $(LINT_VERSION) $@

$(SRT):
	scripts/need.sh node
	npm install --silent --no-audit --no-fund --prefix .tools @anthropic-ai/sandbox-runtime@0.0.78 e2b@2.52.0
