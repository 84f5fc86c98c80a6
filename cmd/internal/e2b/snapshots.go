package e2b

import (
	"net/http"
	"slices"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
)

func (f *front) snapshotRoutes() {
	f.route(f.snapshot, "POST /sandboxes/{id}/snapshots")
	f.route(f.listSnapshots, "GET /snapshots")
	f.route(f.findTemplate, "GET /templates/aliases/{alias}")
	f.action("DELETE /templates/{id}", func(_ *http.Request, c service.Caller, id string) error {
		if templates, _ := f.svc.Templates(); id == "tags" || slices.Contains(templates, id) {
			return notOffered("/templates", "")
		}
		return f.svc.RemoveSnapshot(c, id)
	})
}

type snapshot struct {
	SnapshotID string   `json:"snapshotID"`
	Names      []string `json:"names"`
}

func snapshotOf(l store.Leased) snapshot {
	if l.Alias == "" {
		return snapshot{l.ID, []string{}}
	}
	return snapshot{l.Alias, []string{l.Alias}}
}

func (f *front) snapshot(w http.ResponseWriter, r *http.Request, c service.Caller) error {
	var in struct {
		Name string `json:"name"`
	}
	if err := readBody(r, &in, "name"); err != nil {
		return err
	}
	l, err := f.svc.Snapshot(r.Context(), c, r.PathValue("id"), in.Name)
	if err == nil {
		reply(w, http.StatusCreated, snapshotOf(l))
	}
	return err
}

func (f *front) listSnapshots(w http.ResponseWriter, r *http.Request, c service.Caller) error {
	source, name := r.URL.Query().Get("sandboxID"), r.URL.Query().Get("name")
	all, err := f.svc.Leases(c, true)
	if err != nil {
		return err
	}
	all, err = page(w, r, slices.DeleteFunc(all, func(l store.Leased) bool {
		return source != "" && l.Parent != source || name != "" && !l.Answers(name)
	}))
	if err != nil {
		return err
	}
	list := make([]snapshot, len(all))
	for i, l := range all {
		list[i] = snapshotOf(l)
	}
	reply(w, http.StatusOK, list)
	return nil
}

func (f *front) findTemplate(w http.ResponseWriter, r *http.Request, c service.Caller) error {
	name := r.PathValue("alias")
	snapshots, err := f.svc.Leases(c, true)
	if err != nil {
		return err
	}
	templates, err := f.svc.Templates()
	if err != nil {
		return err
	}
	if !slices.Contains(templates, name) && !slices.ContainsFunc(snapshots, func(l store.Leased) bool { return l.Answers(name) }) {
		return service.Refuse(api.NotFound, "template %.100q not found", name)
	}
	reply(w, http.StatusOK, struct {
		TemplateID string `json:"templateID"`
		Public     bool   `json:"public"`
	}{TemplateID: name})
	return nil
}
