package e2b

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"syscall"

	"connectrpc.com/connect"

	"github.com/cordon-run/cordon/guest/wire"
	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/supervisor"
)

// maxListed bounds a listing, in bytes as cost counts them: some 200,000 entries.
const maxListed = 64 << 20

func (f *front) filesystemRoutes() {
	const service = "/filesystem.Filesystem/"
	for name, verb := range map[string]wire.Verb{"Stat": wire.Stat, "ListDir": wire.List, "MakeDir": wire.MakeDir, "Move": wire.Move, "Remove": wire.Remove} {
		unary(f, service+name, func(ctx context.Context, v visit, in *fileRequest) (entryResponse, error) {
			return f.useFiles(ctx, v, verb, in)
		})
	}
	streaming(f, service+"WatchDir", f.watchDir)
	unary(f, service+"CreateWatcher", f.createWatcher)
	unary(f, service+"GetWatcherEvents", f.watcherEvents)
	unary(f, service+"RemoveWatcher", f.removeWatcher)
}

// callFor resolves a request's paths.
func callFor(v visit, verb wire.Verb, in *fileRequest) supervisor.FileCall {
	call := supervisor.FileCall{AsRoot: v.asRoot}
	call.Verb, call.Path, call.Depth, call.Recursive = verb, v.resolve(in.Path), int(min(in.Depth, 1<<12)), in.Recursive
	if verb == wire.Move {
		call.Path, call.To = v.resolve(in.Source), v.resolve(in.Destination)
	}
	return call
}

// file runs a call, and returns why it failed.
func (f *front) file(ctx context.Context, v visit, call supervisor.FileCall) error {
	result, errno, err := f.svc.File(ctx, v.caller, v.id, call, v.caller.Limits.SDKApprovalWait)
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil && result.Status != supervisor.OK:
		return context.Cause(ctx)
	case errno == syscall.ENOTDIR && call.Verb == wire.Stat:
		result.NotFound = true
	}
	return failure(result, errno)
}

func (f *front) useFiles(ctx context.Context, v visit, verb wire.Verb, in *fileRequest) (out entryResponse, err error) {
	// Taken for the home folder, it would lose all that is there.
	if verb == wire.Remove && in.Path == "" || verb == wire.Move && (in.Source == "" || in.Destination == "") {
		return out, errorf(connect.CodeInvalidArgument, "the path is empty")
	}
	call, room := callFor(v, verb, in), maxListed
	call.Each = func(e sandbox.FileEvent) error {
		if room -= cost(e); room < 0 {
			return fmt.Errorf("the listing is larger than %d MiB; list a folder further down, or to a lesser depth", maxListed>>20)
		} else if verb != wire.List {
			out.Entry = entryOf(e.Entry)
		} else if e.Entry != nil {
			out.Entries = append(out.Entries, entryOf(e.Entry))
		}
		return nil
	}
	err = f.file(ctx, v, call)
	return out, err
}

// cost is about what an event takes to keep and to send.
func cost(e sandbox.FileEvent) int {
	n := 256 + len(e.Name)
	if e := e.Entry; e != nil {
		n += len(e.Path) + len(e.Target) + len(e.Owner) + len(e.Group)
		for name, value := range e.Labels {
			n += 32 + len(name) + len(value)
		}
	}
	return n
}

func entryOf(e *sandbox.FileEntry) *entry {
	if e == nil {
		return nil
	}
	kind := "FILE_TYPE_FILE"
	if e.Mode.IsDir() {
		kind = "FILE_TYPE_DIRECTORY"
	} else if e.Mode&fs.ModeSymlink != 0 {
		kind = "FILE_TYPE_SYMLINK"
	}
	return &entry{
		Name: path.Base(e.Path), Type: kind, Path: e.Path, Size: e.Size, Mode: uint32(e.Mode.Perm()), Permissions: e.Mode.String(),
		Owner: e.Owner, Group: e.Group, ModifiedTime: e.Modified, SymlinkTarget: e.Target, Metadata: e.Labels,
	}
}
