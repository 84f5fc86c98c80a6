// Package images supplies the root file systems that sandboxes run in.
package images

import "github.com/cordon-run/cordon/vfs"

// An Image is a root file system, described for a back end to mount.
type Image struct {
	Layers []vfs.Layer
	// Files add to the layers, and take the place of theirs.
	Files []File
	// Env holds the KEY=VALUE pairs that every process starts with.
	Env []string
	// Notes are worth telling the user once.
	Notes []string
	// Basis lists host paths that were looked at, and need not exist. The image is
	// out of date when one changes. A slash at the end counts a folder's entries too.
	Basis []string
	// Release is to be called when the image is no longer mounted.
	Release func()
}

// A File is a regular file holding Data or, if Link is set, a symbolic link.
// A Path that ends in a slash is a folder.
type File struct {
	Path, Data, Link string
	// Unless, if set, is text that spares a file in a writable root which holds it.
	Unless string
}

// A User is the account that the workload has inside the sandbox.
type User struct {
	Name     string
	UID, GID uint32
	// Groups are the supplementary ones.
	Groups []uint32
}
