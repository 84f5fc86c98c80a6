package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon-run/cordon/sandbox"
)

// star stands for * while a glob is spelt in full.
const star = "0star0"

// AllowsImage reports whether every layer does. Empty means the tier's default.
func (c *Classifier) AllowsImage(image string) bool {
	return !slices.ContainsFunc(c.layers, func(l *layer) bool { return !l.allowsImage(image) })
}

func (l *layer) allowsImage(image string) bool {
	return len(l.Images) == 0 || listsImage(l.Images, image)
}

// imageRefusal says why a call cannot have an image, and which it can.
func (c *Classifier) imageRefusal(image string) string {
	cause := fmt.Sprintf("The policy does not allow the image %q.", image)
	if image == "" {
		cause = "The policy does not allow the default image, so name another with --image or the policy's image."
	}
	var lists []string
	globbed := 0
	for _, l := range c.layers {
		if len(l.Images) > 0 {
			lists = append(lists, "["+strings.Join(l.Images, ", ")+"]")
		}
		if slices.ContainsFunc(l.Images, isImageGlob) {
			globbed++
		}
	}
	switch {
	case globbed > 1: // What two globs have in common cannot be listed.
		return cause + " Use one that is in each of " + strings.Join(lists, " and ") + "."
	case len(c.settings.Images) > 0:
		return cause + " Use one of: " + strings.Join(c.settings.Images, ", ") + "."
	}
	return cause + " The policies in force have no image in common; ask their admin to add one."
}

func isImageGlob(entry string) bool { return strings.Contains(entry, "*") }

func checkImagePattern(entry string) (string, error) {
	entry = strings.TrimSpace(entry)
	if strings.Trim(entry, "*") == "" {
		return "", errors.New("to allow every image, remove images")
	}
	if !isImageGlob(entry) && !sandbox.IsImageReference(entry) {
		return entry, nil
	}
	if _, err := sandbox.CanonicalImage(strings.ReplaceAll(entry, "*", star)); err != nil {
		return "", errors.New(strings.ReplaceAll(err.Error(), star, "*"))
	}
	return entry, nil
}

func listsImage(entries []string, image string) bool {
	return slices.ContainsFunc(entries, func(entry string) bool { return entry == image || matchesImage(entry, image) })
}

// matchesImage compares references in full. In a name, * stays within a part
// and ** does not. A glob without a tag takes any tag or digest, and so does :*.
func matchesImage(entry, image string) bool {
	for _, own := range []string{"host", "base"} {
		if entry == own || image == own {
			return false
		}
	}
	want, badEntry := sandbox.CanonicalImage(strings.ReplaceAll(entry, "*", star))
	have, badImage := sandbox.CanonicalImage(image)
	if badEntry != nil || badImage != nil || !isImageGlob(entry) {
		return badEntry == nil && want == have
	}
	wantName, wantVersion := splitImage(strings.ReplaceAll(want, star, "*"))
	if rest, ok := strings.CutPrefix(wantName, "docker.io/library/"); ok && rest == "**" && !strings.Contains(entry, "library/") {
		wantName = "docker.io/**" // Only a name of one part is short for one in the library.
	}
	haveName, haveVersion := splitImage(have)
	if _, written := splitImage(entry); written == "" || written == ":*" {
		wantVersion = "*"
	}
	// An IPv6 registry has brackets.
	return doublestar.MatchUnvalidated(strings.NewReplacer("[", `\[`, "]", `\]`).Replace(wantName), haveName) && doublestar.MatchUnvalidated(wantVersion, haveVersion)
}

// splitImage returns the name, and the tag or digest with its sign.
func splitImage(reference string) (name, version string) {
	last := strings.LastIndexByte(reference, '/') + 1
	if at := strings.IndexAny(reference[last:], ":@"); at >= 0 {
		return reference[:last+at], reference[last+at:]
	}
	return reference, ""
}

// commonImages lists the entries that both surely allow. With none it is empty but not nil.
func commonImages(outer, inner []string) []string {
	common := slices.DeleteFunc(slices.Clone(inner), func(entry string) bool { return outer != nil && !listsImage(outer, entry) })
	for _, entry := range outer {
		if listsImage(inner, entry) && !slices.ContainsFunc(common, func(c string) bool { return !isImageGlob(c) && listsImage([]string{c}, entry) || c == entry }) {
			common = append(common, entry)
		}
	}
	return common
}
