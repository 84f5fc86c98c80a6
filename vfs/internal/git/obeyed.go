package git

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon-run/cordon/vfs/internal/tree"
)

const hookNames = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg " +
	"commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive " +
	"post-receive post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite " +
	"sendemail-validate fsmonitor-watchman post-index-change"

// Obeyed lists the host paths that git runs or takes orders from in r: config
// files with what they include, hook folders, the programs that the config
// names, and every link on the way to one. The paths need not exist. For the
// zero Repo it lists those that hold for every repository.
func (r Repo) Obeyed(home string) []string {
	o := obeyed{home: home, cwd: cmp.Or(r.Top, r.Dir), read: map[string]bool{}}
	o.config("/etc/gitconfig")
	if home != "" {
		o.config(home + "/.gitconfig")
		o.config(home + "/.config/git/config")
	}
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		o.config(dir + "/git/config")
	}
	if path := os.Getenv("GIT_CONFIG_GLOBAL"); filepath.IsAbs(path) {
		o.config(path)
	}
	if r.Dir != "" {
		o.config(r.Common + "/config")
		o.config(r.Dir + "/config.worktree")
		o.hooks(r.Common + "/hooks")
	}
	return o.paths
}

// Controls lists the host paths that steer git in r and in its submodules: what
// Obeyed lists, and the files that lead git to other folders.
func (r Repo) Controls(home string) []string {
	paths := r.Obeyed(home)
	if r.Top != "" && !tree.Lstat(r.Top+"/.git").IsDir() {
		paths = append(paths, r.Top+"/.git")
	}
	paths = append(paths, r.Common+"/objects/info/alternates", r.Common+"/info/attributes")
	for _, dir := range subfolders(r.Common + "/worktrees") {
		paths = append(paths, dir+"/commondir", dir+"/gitdir", dir+"/config.worktree")
	}
	for queue := subfolders(r.Dir + "/modules"); len(queue) > 0; queue = queue[1:] {
		dir := queue[0]
		if !IsGitDir(dir) {
			queue = append(queue, subfolders(dir)...) // A submodule's name may have slashes.
			continue
		}
		sub := Repo{Dir: dir, Common: dir}
		if top := sub.config().get("core.worktree"); top != "" {
			sub.Top = tree.Resolve(from(dir, top))
		}
		paths = append(paths, sub.Controls(home)...)
	}
	return paths
}

type obeyed struct {
	home  string
	cwd   string // where git runs hooks and programs; "" outside a repository
	read  map[string]bool
	paths []string
}

// add records the way to path and gives the place that it leads to.
func (o *obeyed) add(path string) string {
	o.paths = append(o.paths, tree.Trail(path)...)
	return o.paths[len(o.paths)-1]
}

// expand makes a configured path absolute, and gives "" if it cannot.
func (o *obeyed) expand(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		dir, path = o.home, rest
	}
	if path == "" || dir == "" && !filepath.IsAbs(path) {
		return ""
	}
	return from(dir, path)
}

func (o *obeyed) config(path string) {
	const maxFiles = 256
	if path == "" {
		return
	}
	resolved := o.add(path)
	if o.read[resolved] {
		return
	}
	if len(o.read) == maxFiles || tooLarge(resolved) {
		if o.cwd != "" {
			o.add(o.cwd) // What is not read could name any file.
		}
		return
	}
	o.read[resolved] = true
	for _, s := range readConfig(resolved) {
		switch s.key {
		case "include.path", "includeif.path":
			dir, _ := tree.Split(path)
			o.config(o.expand(cmp.Or(dir, "/"), s.value))
		case "core.hookspath":
			o.hooks(o.expand(o.cwd, s.value))
		case "core.fsmonitor", "core.sshcommand", "core.editor", "core.pager", "core.askpass", "credential.helper",
			"diff.external", "diff.command", "diff.textconv", "filter.clean", "filter.smudge", "filter.process",
			"gpg.program", "hook.command", "merge.driver", "sequence.editor":
			for word := range strings.FieldsSeq(s.value) {
				if p := o.expand(o.cwd, strings.Trim(word, `!"'`)); p != "" && tree.Lstat(p).IsFile() {
					o.add(p)
				}
			}
		}
	}
}

func (o *obeyed) hooks(dir string) {
	if dir == "" {
		return
	}
	if tree.Within(tree.Resolve(dir), o.cwd) {
		// The folder holds the whole work tree, of which only the hooks count.
		for name := range strings.FieldsSeq(hookNames) {
			o.add(dir + "/" + name)
		}
		return
	}
	dir = o.add(dir)
	for _, name := range names(dir) {
		if tree.Lstat(dir + "/" + name).IsLink() {
			o.add(dir + "/" + name)
		}
	}
	// Husky's stubs in .husky/_ run the scripts one folder up.
	if parent := filepath.Dir(dir); filepath.Base(dir) == "_" {
		o.hooks(parent)
	}
}
