package netpolicy

import (
	"fmt"
	"strings"
)

const presetPrefix = "preset:"

// presets hold each registry with the hosts that its downloads redirect to. None
// has a wildcard over names that strangers can take, such as *.github.io.
var presets = [...]struct{ name, aliases, hosts string }{
	{"npm", "node yarn pnpm npmjs", "registry.npmjs.org registry.yarnpkg.com"},
	{"pypi", "pip python uv", "pypi.org pypi.python.org files.pythonhosted.org"},
	// Go's proxy redirects large modules and toolchains to a host that serves every bucket of Google's.
	{"go", "golang", "proxy.golang.org sum.golang.org storage.googleapis.com"},
	{"crates", "cargo rust crates.io", "crates.io index.crates.io static.crates.io"},
	{"debian", "apt deb", "deb.debian.org security.debian.org cdn-fastly.deb.debian.org"},
	{"github", "gh git", "github.com api.github.com codeload.github.com raw.githubusercontent.com objects.githubusercontent.com " +
		"release-assets.githubusercontent.com media.githubusercontent.com github-cloud.githubusercontent.com lfs.github.com"},
	{"huggingface", "hf hugging-face", "huggingface.co cdn-lfs.huggingface.co cdn-lfs-us-1.huggingface.co hf.co " +
		"cdn-lfs.hf.co cdn-lfs-us-1.hf.co cdn-lfs-eu-1.hf.co *.cdn.hf.co *.xethub.hf.co *.xethub-eu.hf.co"},
}

// Presets returns every preset as an entry, such as "preset:npm".
func Presets() []string {
	var names []string
	for _, p := range presets {
		names = append(names, presetPrefix+p.name)
	}
	return names
}

func presetName(text string) (string, bool) {
	name, ok := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), presetPrefix)
	return strings.TrimSpace(name), ok
}

func preset(name string) ([]entry, error) {
	hint := "the presets are " + strings.Join(Presets(), ", ")
	for _, p := range presets {
		if p.name == name {
			var entries []entry
			for host := range strings.FieldsSeq(p.hosts) {
				host, wildcard := strings.CutPrefix(host, "*.")
				entries = append(entries, entry{name: host, wildcard: wildcard})
			}
			return entries, nil
		}
		if strings.Contains(" "+p.aliases+" ", " "+name+" ") {
			hint = fmt.Sprintf("did you mean %q?", presetPrefix+p.name)
		}
	}
	return nil, fmt.Errorf("%.60q is not a preset; %s", presetPrefix+name, hint)
}
