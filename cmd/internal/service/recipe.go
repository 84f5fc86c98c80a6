package service

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-run/cordon/cmd/internal/launch"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
	"github.com/cordon-run/cordon/supervisor/api/spec"
	"github.com/cordon-run/cordon/supervisor/policy"
	"github.com/cordon-run/cordon/vfs"
)

// newRecipe takes the user's description as it is, and a client's only as far as it narrows the server's.
func (s *Service) newRecipe(c Caller, n api.NewSession) (store.Recipe, error) {
	asked := n.Session
	if n.Empty && asked.Workspace != "" {
		return store.Recipe{}, Refuse(api.Invalid, "an empty session has no workspace; give one or the other")
	}
	if err := checkPaths(asked); err != nil || c.Local && s.fleet == nil {
		return store.Recipe{Base: asked}, err
	}
	if s.config.Serving == nil {
		return store.Recipe{}, Refuse(api.Forbidden, "this process is no server, and makes sessions only for its user")
	}
	r := s.clientRecipe(c, n)
	if s.fleet != nil && r.Asked.Mode == spec.WriteThrough {
		return r, Refuse(api.Invalid, "a fleet's session cannot write through, since its worker has not got the folder; apply its changes instead")
	}
	if err := checkAsked(r); err != nil {
		return r, err
	}
	if asked.Cache != "" && r.Confined {
		// One agent must not poison what another builds with.
		r.Asked.Cache = fmt.Sprintf("agent-%.16x", sha256.Sum256([]byte(c.Name+"/"+asked.Cache)))
	}
	return r, nil
}

// clientRecipe checks nothing.
func (s *Service) clientRecipe(c Caller, n api.NewSession) store.Recipe {
	asked, serving := n.Session, s.config.Serving
	if asked.Workspace == "" && !n.Empty {
		asked.Workspace, asked.Mode = serving.Base.Workspace, cmp.Or(asked.Mode, serving.Base.Mode)
	}
	return store.Recipe{Base: serving.Base, Asked: &asked, Confined: c.Role != api.Admin, Shares: serving.Shares}
}

// baseOf is all that the operator has said of a session.
func baseOf(r store.Recipe) spec.Session {
	base, t := r.Base, r.Template
	if t != nil {
		was, l := base.Limits, t.Limits
		base.Image, base.Limits = cmp.Or(t.Image, base.Image), spec.Limits{
			TimeoutMS: cmp.Or(l.TimeoutMS, was.TimeoutMS), MemoryBytes: cmp.Or(l.MemoryBytes, was.MemoryBytes), CPUs: cmp.Or(l.CPUs, was.CPUs),
			Pids: cmp.Or(l.Pids, was.Pids), DiskBytes: cmp.Or(l.DiskBytes, was.DiskBytes), OutputBytes: cmp.Or(l.OutputBytes, was.OutputBytes),
			Require: l.Require || was.Require,
		}
	}
	return base
}

func checkPaths(asked spec.Session) error {
	paths := append([]string{asked.Workspace, asked.PolicyFile}, asked.ScopeFiles...)
	for _, m := range asked.Mounts {
		paths = append(paths, cmp.Or(m.Host, "."))
	}
	for _, path := range paths {
		if path != "" && !filepath.IsAbs(path) {
			return Refuse(api.Invalid, "the host path %.200q is not absolute", path)
		}
	}
	return nil
}

// current puts a client's session within the server that now opens it.
func (s *Service) current(r store.Recipe) store.Recipe {
	serving := s.config.Serving
	if serving != nil && r.Asked != nil && !s.IsWorker() {
		r.Base, r.Shares = serving.Base, serving.Shares
	}
	return s.localized(r)
}

// localized has a member's own ways to the policy and to the tiers. The rest of a fleet's recipe is a front's.
func (s *Service) localized(r store.Recipe) store.Recipe {
	if s.fleet != nil {
		return withWays(r, s.config.Serving.Base)
	}
	return r
}

func withWays(r store.Recipe, own spec.Session) store.Recipe {
	r.Base.PolicyFile, r.Base.Machine = own.PolicyFile, own.Machine
	return r
}

// flagsDigest stands for all that a front puts into a recipe and a worker heeds.
func (s *Service) flagsDigest() string {
	return versionOf([]byte(encoded(withWays(s.current(store.Recipe{Asked: new(spec.Session)}), spec.Session{}))))
}

// sameRecipe compares them as they are stored.
func sameRecipe(a, b store.Recipe) bool { return encoded(a) == encoded(b) }

func encoded[T any](part T) string {
	text, _ := json.Marshal(part) // What is stored encodes.
	return string(text)
}

// shown is the part of a recipe that says what the workspace is.
func shown(r store.Recipe) *spec.Session { return cmp.Or(r.Asked, &r.Base) }

// maxScopes bounds how often a fork of a fork is narrowed.
const maxScopes = 16

// withScope narrows a recipe by the text of a policy, if there is one.
func withScope(r store.Recipe, text string) (store.Recipe, error) {
	if text == "" {
		return r, nil
	}
	scope, err := launch.Scope(text)
	if err != nil {
		return r, classify(api.Invalid, err)
	}
	if key := hostKey(scope); key != "" {
		return r, Refuse(api.Forbidden, "a fork's scope can only narrow, and so cannot have %s", key)
	}
	if r.Scopes = append(slices.Clip(r.Scopes), text); len(r.Scopes) > maxScopes {
		return r, Refuse(api.Invalid, "the session is within %d scopes already, which is the most", maxScopes)
	}
	return r, nil
}

// options are without their functions, but for Adjust.
func options(r store.Recipe) (supervisor.SessionOptions, error) {
	o, err := unscopedOptions(r)
	o.Furnished, o.Egress = r.Furnished, r.Egress
	for _, text := range r.Scopes {
		scope, failure := launch.Scope(text)
		o.Narrow, err = append(o.Narrow, scope), cmp.Or(err, failure)
	}
	return o, err
}

func unscopedOptions(r store.Recipe) (o supervisor.SessionOptions, err error) {
	if r.Asked == nil {
		o, err = launch.Options(r.Base)
		o.Keep = true
		return o, err
	}
	merged, asked := baseOf(r), *r.Asked
	merged.Workspace, merged.Mode, merged.Mounts = asked.Workspace, asked.Mode, slices.Concat(merged.Mounts, asked.Mounts)
	merged.Image, merged.Cache = cmp.Or(asked.Image, merged.Image), cmp.Or(asked.Cache, merged.Cache)
	if len(asked.Artifacts) > 0 {
		merged.Artifacts = asked.Artifacts
	}
	if asked.Brief != nil {
		merged.Brief, merged.BriefSource = asked.Brief, asked.BriefSource
	}
	// A client cannot turn on what the operator has turned off.
	if asked.UploadEndpoint != "" && merged.UploadEndpoint != policy.NoUploads {
		merged.UploadEndpoint, merged.UploadSource = asked.UploadEndpoint, "client"
	}
	merged.Env = map[string]string{}
	maps.Copy(merged.Env, r.Base.Env)
	maps.Copy(merged.Env, asked.Env)
	if o, err = launch.Options(merged); err != nil {
		return o, err
	}
	narrow, err := narrowing(asked)
	o.Keep, o.Narrow = true, append(o.Narrow, narrow...)
	if adjust := o.Adjust; asked.Tier == string(sandbox.Wasm) {
		// A wasm session runs Bash in the namespace tier, so it cannot stand for a stronger one.
		o.Adjust = func(p *policy.Policy) {
			if adjust(p); p.Tier == sandbox.Namespace {
				p.Tier = sandbox.Wasm
			}
		}
	}
	if r.Confined {
		o.Shares = sharedPaths(r.Shares, false)
		for _, m := range r.Base.Mounts {
			o.Shares = append(o.Shares, m.Host)
		}
	}
	return o, err
}

// narrowing returns a client's wishes as policies to stay within: its text if it has one, and then its settings.
func narrowing(asked spec.Session) ([]policy.Policy, error) {
	o, err := launch.Options(spec.Session{Tier: asked.Tier, Plan: asked.Plan, Allow: asked.Allow, Limits: asked.Limits, Policy: asked.Policy})
	if err != nil {
		return nil, err
	}
	var settings policy.Policy
	if o.Adjust(&settings); settings.Tier == sandbox.Wasm {
		settings.Tier = ""
	}
	return append(o.Narrow, settings), nil
}

// sharedPaths is never nil, which would mean every folder.
func sharedPaths(shares []api.Share, writable bool) []string {
	paths := []string{}
	for _, share := range shares {
		if share.Writable || !writable {
			paths = append(paths, share.Path)
		}
	}
	return paths
}

// checkWrites refuses a session that would write where the operator has not let agents.
func checkWrites(session *supervisor.Session, shares []api.Share, what string) error {
	if !session.WritesWithin(sharedPaths(shares, true)) {
		return errNotWritable(what)
	}
	return nil
}

func errNotWritable(what string) error {
	return Refuse(api.Forbidden, "an agent may %s only in a folder that the operator has listed with --share-writable, together with its git repository, and not from inside a git folder or its hooks", what)
}

// isWithin is a first check for a front, which opens no folder. It follows links.
func isWithin(shares []string, path string) bool {
	at := vfs.Shared([]string{path})
	return len(at) > 0 && slices.ContainsFunc(vfs.Shared(shares), func(dir string) bool {
		return strings.HasPrefix(at[0]+"/", strings.TrimSuffix(dir, "/")+"/")
	})
}

// checkShared refuses an agent's session whose folders are shared no longer. Its worker could not tell.
func checkShared(r store.Recipe) error {
	if !r.Confined {
		return nil
	}
	shares, paths := sharedPaths(r.Shares, false), []string{r.Asked.Workspace}
	for _, m := range r.Base.Mounts {
		shares = append(shares, m.Host)
	}
	for _, m := range r.Asked.Mounts {
		paths = append(paths, m.Host)
	}
	for _, path := range paths {
		if path != "" && !isWithin(shares, path) {
			return Refuse(api.Forbidden, "the session has %.200q, which this server does not list with --share", path)
		}
	}
	return nil
}
