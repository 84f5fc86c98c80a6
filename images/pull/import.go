package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cordon-run/cordon/images/oci"
)

// A candidate is an image that an archive lists, perhaps for several platforms.
type candidate struct {
	// label is what the archive calls it: a reference, a mere tag, or nothing.
	label string
	// entries are as in an index.
	entries []v1.Descriptor
}

// A catalogue is an archive in one of the formats.
type catalogue interface {
	candidates() []candidate
	image(ctx context.Context, j *job, entry v1.Descriptor) (source, image, error)
}

// Import adds the images in an OCI layout or an archive from "docker save": a
// folder, or a tar file that may be compressed. They get the names that it has for
// them. If name is set, it names the only image, or selects one of several.
// With an error, Import returns the images that it had added by then.
func Import(ctx context.Context, store *oci.Store, path, name string, o Options) ([]Result, error) {
	j, err := newJob(store, o)
	if err == nil && name != "" {
		name, err = oci.Canonical(name)
	}
	if err != nil {
		return nil, err
	}
	results, err := j.importAll(ctx, path, name)
	if err != nil {
		err = failure(ctx, "import "+path, err)
	}
	return results, err
}

func (j *job) importAll(ctx context.Context, path, name string) (results []Result, err error) {
	a, err := j.openArchive(ctx, path)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	// Newer archives from Docker are both, and this is the list that Docker itself reads.
	list, err := readSaved(a)
	if errors.Is(err, errNoArchive) {
		list, err = readLayout(a)
	}
	if err != nil {
		return nil, err
	}
	wanted, err := nameCandidates(list.candidates(), name)
	if err != nil {
		return nil, err
	}
	for _, c := range wanted {
		result, err := j.importOne(ctx, list, c)
		if err != nil {
			return results, fmt.Errorf("%s: %w", oci.Familiar(c.label), err)
		}
		results = append(results, result)
	}
	return results, nil
}

func (j *job) importOne(ctx context.Context, list catalogue, c candidate) (Result, error) {
	entry, err := j.pick(c.entries)
	if err != nil {
		return Result{}, err
	}
	from, img, err := list.image(ctx, j, entry)
	if err != nil {
		return Result{}, err
	}
	// A name with a digest is a promise about the content, which a policy may rely on.
	if _, digest, pinned := strings.Cut(c.label, "@"); pinned && digest != img.digest.String() {
		return Result{}, fmt.Errorf("%w: the image is %s; give it a tag with --name", errDigest, img.digest)
	}
	img.name = c.label
	j.progress.say("Importing %s", oci.Familiar(c.label))
	return j.add(ctx, from, img)
}

// nameCandidates returns those to import, each with a canonical name for its label.
func nameCandidates(all []candidate, name string) ([]candidate, error) {
	if len(all) == 0 {
		return nil, errors.New("it has no images")
	}
	if name != "" {
		return selectCandidate(all, name)
	}
	for i, c := range all {
		if c.label == "" {
			return nil, fmt.Errorf("it has an image without a name (its images: %s); give one with --name", labels(all))
		} else if !oci.IsReference(c.label) {
			return nil, fmt.Errorf("it has an image with only a tag (its images: %s); name it with --name NAME:%s", labels(all), c.label)
		}
		var err error
		if all[i].label, err = oci.Canonical(c.label); err != nil {
			return nil, fmt.Errorf("%w; give another with --name", err)
		}
	}
	return all, nil
}

func selectCandidate(all []candidate, name string) ([]candidate, error) {
	i := slices.IndexFunc(all, func(c candidate) bool {
		full, _ := oci.Canonical(c.label)
		return full == name || c.label != "" && strings.HasSuffix(name, ":"+c.label)
	})
	several := slices.ContainsFunc(all, func(c candidate) bool { return c.entries[0].Digest != all[0].entries[0].Digest })
	if i < 0 && several {
		return nil, fmt.Errorf("it has several images (%s), so --name must be one of their names, or end in one of their tags", labels(all))
	}
	return []candidate{{name, all[max(i, 0)].entries}}, nil
}

func labels(all []candidate) string {
	var names []string
	for _, c := range all {
		names = append(names, cmp.Or(c.label, "unnamed"))
	}
	return strings.Join(names, ", ")
}

// listing adds an entry to the candidate with its label, if that lacks its platform.
func listing(all []candidate, label string, entry v1.Descriptor) []candidate {
	for i, c := range all {
		if c.label == label && entry.Platform != nil && !slices.ContainsFunc(c.entries, func(d v1.Descriptor) bool {
			return d.Platform == nil || d.Platform.Equals(*entry.Platform)
		}) {
			all[i].entries = append(all[i].entries, entry)
			return all
		}
	}
	return append(all, candidate{label, []v1.Descriptor{entry}})
}

// readList reads the file that lists an archive's images.
func readList(a *archive, name string) ([]byte, error) {
	data, err := a.read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoArchive
	}
	return data, err
}
