package sandbox

import (
	"github.com/cordon-run/cordon/images"
	"github.com/cordon-run/cordon/images/oci"
)

const (
	// HostImage names the image that is made of the host's own programs.
	HostImage = images.HostName
	// FurnishedHome is the home folder in a furnished sandbox.
	FurnishedHome = images.FurnishedHome
)

// An ImageFile is a file, folder or link that a Spec adds to its image.
type ImageFile = images.File

// IsImageReference reports whether a name has a tag, a digest or a slash, and so may be pulled.
func IsImageReference(name string) bool { return oci.IsReference(name) }

// CanonicalImage spells a reference in full, so that two for one image are equal.
func CanonicalImage(reference string) (string, error) { return oci.Canonical(reference) }

// OwnFolders lists the folders in a Spec's Dir that hold what its sandbox has
// written outside the workspace, but for caches.
func OwnFolders(dir string) ([]string, error) { return images.OwnFolders(dir) }
