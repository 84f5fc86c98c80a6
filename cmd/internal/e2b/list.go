package e2b

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/cmd/internal/store"
	"github.com/cordon-run/cordon/supervisor/api"
)

const maxPage = 100

func (f *front) list(w http.ResponseWriter, r *http.Request, c service.Caller) error {
	query, paged := r.URL.Query(), strings.HasPrefix(r.URL.Path, "/v2/")
	if !paged {
		query.Set("state", "running")
	}
	wanted, err := filterOf(query)
	if err != nil {
		return err
	}
	all, err := f.svc.Leases(c, false)
	if all = slices.DeleteFunc(all, func(l store.Leased) bool { return !wanted(l) }); err == nil && paged {
		all, err = page(w, r, all)
	}
	if err != nil {
		return err
	}
	details := make([]detail, len(all))
	for i, l := range all {
		details[i] = describe(l)
	}
	reply(w, http.StatusOK, details)
	return nil
}

func filterOf(query url.Values) (func(store.Leased) bool, error) {
	states := strings.FieldsFunc(strings.Join(query["state"], ","), func(r rune) bool { return r == ',' })
	for _, state := range states {
		if state != "running" && state != "paused" {
			return nil, service.Refuse(api.Invalid, "there is no state %.100q; choose running or paused", state)
		}
	}
	var since time.Time
	if text := query.Get("startedAfter"); text != "" && since.UnmarshalText([]byte(text)) != nil {
		return nil, service.Refuse(api.Invalid, "startedAfter is %.100q, and must be a time such as 2030-01-31T12:00:00Z", text)
	}
	pairs, err := url.ParseQuery(query.Get("metadata"))
	if err != nil {
		return nil, service.Refuse(api.Invalid, "metadata must be a query such as user=abc&app=prod: %.200v", err)
	}
	template := query.Get("template")
	return func(l store.Leased) bool {
		for key, values := range pairs {
			if value, set := l.Metadata[unescaped(key)]; !set || value != unescaped(values[0]) {
				return false
			}
		}
		return (len(states) == 0 || slices.Contains(states, describe(l).State)) && !l.StartedAt.Before(since) && (template == "" || template == l.Template)
	}, nil
}

// unescaped undoes the further escaping that the SDKs give each key and value.
func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// page returns the part that a request asks for, by default newest first. Its token
// names the last one given, so that those which come and go do not shift the rest.
func page(w http.ResponseWriter, r *http.Request, all []store.Leased) ([]store.Leased, error) {
	query := r.URL.Query()
	limit, err := number(r, "limit", maxPage)
	if err != nil || limit < 1 || limit > maxPage {
		return nil, service.Refuse(api.Invalid, "limit is %.100q, and must be from 1 to %d", query.Get("limit"), maxPage)
	}
	direction, known := map[string]int{"": -1, "desc": -1, "asc": 1}[query.Get("order")]
	if !known {
		return nil, service.Refuse(api.Invalid, "there is no order %.100q; choose asc or desc", query.Get("order"))
	}
	order := func(a, b store.Leased) int {
		return direction * cmp.Or(a.StartedAt.Compare(b.StartedAt), strings.Compare(a.ID, b.ID))
	}
	slices.SortFunc(all, order)
	if token := query.Get("nextToken"); token != "" {
		var last store.Leased
		stamp, id, _ := strings.Cut(token, "-")
		ms, err := strconv.ParseInt(stamp, 10, 64)
		if last.StartedAt, last.ID = time.UnixMilli(ms), id; err != nil || id == "" {
			return nil, service.Refuse(api.Invalid, "nextToken is not one that this server gave")
		}
		all = slices.DeleteFunc(all, func(l store.Leased) bool { return order(l, last) <= 0 })
	}
	if int64(len(all)) > limit {
		all = all[:limit]
		w.Header().Set("X-Next-Token", fmt.Sprintf("%d-%s", all[limit-1].StartedAt.UnixMilli(), all[limit-1].ID))
	}
	return all, nil
}
