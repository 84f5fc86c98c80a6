package oci

import "time"

// Info describes a name in the store. Name, Digest and ID are as in Image.
type Info struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// ID is empty if the image's files are lost.
	ID string `json:"id"`
	// Added is when the name was last pulled or imported.
	Added time.Time `json:"added"`
	Contents
}

// List describes the images, in the order of their names. If it cannot read
// some, it returns the others with the error.
func (s *Store) List() ([]Info, error) {
	if ok, err := s.folder().Exists(); !ok {
		return nil, err
	}
	records, err := s.records()
	var infos []Info
	for _, r := range records {
		info := Info{Name: r.Name, Digest: r.Digest, Added: r.Added}
		if entry, c := s.open(r); entry != nil {
			entry.Release()
			info.ID, info.Contents = r.ID, c
		}
		infos = append(infos, info)
	}
	return infos, err
}
