package vfs

import (
	"os"

	"github.com/cordon-run/cordon/vfs/internal/overlay"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// CopyFolder makes to a copy of a folder that a sandbox writes to: a Scratch
// layer's Source, or an Upper. It follows no link, and leaves out sockets and FIFOs.
func CopyFolder(to, from string) error {
	source, err := tree.Open(from, tree.Always)
	if err != nil {
		return &os.PathError{Op: "open", Path: from, Err: err}
	}
	defer source.Close()
	target, err := makeFolder(to)
	if err != nil {
		return err
	}
	defer target.Close()
	return overlay.Copy{
		Attrs: true, Skip: func(string, tree.Info) bool { return false }, Copied: func(string, tree.Info, tree.Info) {},
	}.Run(target, source)
}
