#!/usr/bin/env bash
# Usage: linter.sh VERSION FILE. Puts golangci-lint there: conda-forge's build
# where micromamba can fetch it, since compiling it takes minutes.
set -euo pipefail
version=$1 file=$2
mkdir -p "$(dirname "$file")"
dir=$(mktemp -d "$PWD/$file.XXXXXX")
trap 'rm -rf "$dir"' EXIT

if ! command -v micromamba >/dev/null ||
	! micromamba create --yes --quiet --always-copy --no-deps --prefix "$dir/env" --override-channels --channel conda-forge "golangci-lint=$version" >/dev/null; then
	GOBIN=$dir/env/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
mv "$dir/env/bin/golangci-lint" "$file"
