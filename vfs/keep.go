package vfs

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cordon-run/cordon/vfs/internal/record"
	"github.com/cordon-run/cordon/vfs/internal/tree"
)

// savedFolder, in the session's folder, holds what Cordon remembers of the
// workspace. It does not count towards the quota.
const (
	savedFolder = "saved"
	stateFile   = "workspace"
	indexFile   = "index"
)

func (w *Workspace) saved(name string) string { return filepath.Join(w.opts.Dir, savedFolder, name) }

// keep makes the first record of a workspace that is to be reopened.
func (w *Workspace) keep() (err error) {
	if err := os.MkdirAll(w.saved(""), 0o700); err != nil {
		return err
	}
	for _, v := range w.views {
		if v.host != nil && !w.opts.Away {
			if v.identity, err = v.host.Identity(); err != nil {
				return err
			}
		}
	}
	w.kept = true
	defer func() { w.opts.FlushLater = false }()
	if err := w.saveIndex(); err != nil {
		return err
	}
	return w.save()
}

// save brings the record up to date, if the workspace is kept. It needs mu.
func (w *Workspace) save() error {
	if !w.kept {
		return nil
	}
	data := record.Encode(stateFile, w.fields)
	if sum := sha256.Sum256(data); sum != w.savedSum {
		if err := record.Write(w.saved(stateFile), data, !w.opts.FlushLater); err != nil {
			return fmt.Errorf("save the workspace's state: %w", err)
		}
		w.savedSum = sum
	}
	return nil
}

// saveIndex keeps the index that conflicts are judged by, as git will replace the host's.
func (w *Workspace) saveIndex() error {
	if !w.kept {
		return nil
	}
	if w.index == nil {
		return os.RemoveAll(w.saved(indexFile))
	}
	return record.Replace(w.saved(indexFile), !w.opts.FlushLater, w.index.CopyTo)
}

func (w *Workspace) fields(c *record.Codec) {
	record.Number(c, &w.opts.Mode)
	record.Text(c, &w.start)
	record.Number(c, &w.began.Time)
	record.Number(c, &w.applied)
	for _, path := range []*string{&w.repo.Top, &w.repo.Dir, &w.repo.Common, &w.repo.Named} {
		record.Text(c, path)
	}
	record.Flag(c, &w.repo.Anchored)
	record.Flag(c, &w.repo.SHA256)
	record.List(c, &w.layers, layerField)
	record.List(c, &w.views, viewField)
	record.List(c, &w.mounts, viewField)
	record.Map(c, &w.excused, record.Text, record.Flag)
	record.List(c, &w.checkpoints, checkpointField)
	record.Text(c, &w.rollingBack)
	record.Flag(c, &w.applying)
}

// layerField has a layer as it is before the rules. What is hidden in it is worked out anew.
func layerField(c *record.Codec, l *Layer) {
	record.Number(c, &l.Access)
	record.Text(c, &l.Source)
	record.List(c, &l.Mounts, func(c *record.Codec, m *Mount) {
		record.Text(c, &m.Sub)
		record.Text(c, &m.At)
	})
}

func viewField(c *record.Codec, p **view) {
	if *p == nil {
		*p = new(view)
	}
	v := *p
	record.Number(c, &v.role)
	record.Text(c, &v.path)
	record.Number(c, &v.layer)
	record.Number(c, &v.identity.Ino)
	record.Number(c, &v.identity.Born)
	record.Map(c, &v.hidden, record.Text, record.Flag)
	v.fields(c)
	stamps := func(c *record.Codec, m *map[string]tree.Stamp) { record.Map(c, m, record.Text, record.Stamp) }
	record.Map(c, &v.carried, record.Text, stamps)
	stamps(c, &v.written)
	record.Map(c, &v.unlinked, record.Number, record.Stamp)
}

func (t *traces) fields(c *record.Codec) {
	record.List(c, &t.masked, record.Text)
	record.Map(c, &t.unseen, record.Text, record.Flag)
	record.Map(c, &t.modified, record.Text, record.Flag)
}
