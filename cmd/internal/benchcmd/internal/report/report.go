// Package report holds what a benchmark found, writes it in each format, and compares two.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// Format is the version of the JSON. Fields may be added without raising it.
const Format = 1

// A Report is one run.
type Report struct {
	Format  int       `json:"format"`
	Started time.Time `json:"started"`
	Machine Machine   `json:"machine"`
	// Versions are by program.
	Versions map[string]string `json:"versions"`
	// Limits says, by tier, what held each limit.
	Limits map[string]string `json:"limits,omitempty"`
	// LeavesOut says, by runner, what its time does not include.
	LeavesOut map[string]string `json:"leaves_out,omitempty"`
	Tables    []Table           `json:"tables"`
	Targets   []Target          `json:"targets,omitempty"`
	// Absent gives, by name, why something was not measured.
	Absent map[string]string `json:"absent,omitempty"`
}

// A Machine is where a run took place.
type Machine struct {
	CPU         string `json:"cpu"`
	Cores       int    `json:"cores"`
	Arch        string `json:"arch"`
	MemoryBytes int64  `json:"memory_bytes"`
	Kernel      string `json:"kernel"`
	Cgroups     string `json:"cgroups"`
	FileSystem  string `json:"file_system"`
	User        string `json:"user"`
	// Virtualised is "yes", "no" or "unknown".
	Virtualised string `json:"virtualised"`
}

// A Unit is what a table's figures count.
type Unit string

// Only of PerSecond is more better.
const (
	Milliseconds Unit = "ms"
	PerSecond    Unit = "1/s"
	Mebibytes    Unit = "MiB"
)

// A Table holds runners that took turns at one job.
type Table struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Unit  Unit   `json:"unit"`
	// Base is the row that ratios are to, if there is one.
	Base string `json:"base,omitempty"`
	Rows []Row  `json:"rows"`
	Note string `json:"note,omitempty"`
}

// A Row is one runner's figures.
type Row struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Cordon is false for a peer.
	Cordon bool `json:"cordon"`
	// Samples are in the order in which they were taken.
	Samples []float64 `json:"samples"`
	// Misses counts the samples that wanted a pooled sandbox and got none.
	Misses *int    `json:"pool_misses,omitempty"`
	Phases []Phase `json:"phases,omitempty"`

	// NewTable sets these. A percentile is nil if there are too few samples for it.
	P50   float64  `json:"p50"`
	P95   *float64 `json:"p95,omitempty"`
	P99   *float64 `json:"p99,omitempty"`
	Ratio *float64 `json:"ratio,omitempty"`
}

// A Phase is a share of a row's time.
type Phase struct {
	Name string  `json:"name"`
	MS   float64 `json:"ms"`
}

// NewTable works out the rows' figures. Its base is the first of bases that is among them.
func NewTable(id, title string, unit Unit, rows []Row, bases ...string) Table {
	t := Table{ID: id, Title: title, Unit: unit, Rows: rows}
	for i := range rows {
		r := &rows[i]
		r.P50, r.P95, r.P99 = median(r.Samples), tail(r.Samples, 95), tail(r.Samples, 99)
	}
	for _, id := range bases {
		if base := t.Row(id); base != nil && base.P50 > 0 {
			t.Base = id
			for i := range rows {
				rows[i].Ratio = new(rows[i].P50 / base.P50)
			}
			break
		}
	}
	return t
}

// Row returns nil if there is none, or no table.
func (t *Table) Row(id string) *Row {
	if t == nil {
		return nil
	}
	if i := slices.IndexFunc(t.Rows, func(r Row) bool { return r.ID == id }); i >= 0 {
		return &t.Rows[i]
	}
	return nil
}

// Table returns nil if there is none.
func (r *Report) Table(id string) *Table {
	if i := slices.IndexFunc(r.Tables, func(t Table) bool { return t.ID == id }); i >= 0 {
		return &r.Tables[i]
	}
	return nil
}

// A Target is a bound on a figure.
type Target struct {
	Name string `json:"name"`
	// Figure is nil if it could not be had.
	Figure  *float64 `json:"figure,omitempty"`
	Bound   float64  `json:"bound"`
	AtLeast bool     `json:"at_least,omitempty"`
	// Unit is empty for a ratio.
	Unit    Unit    `json:"unit,omitempty"`
	Verdict Verdict `json:"verdict"`
}

// A Verdict is what became of a Target.
type Verdict string

// Unmeasured is for want of a peer, or of samples.
const (
	Met        Verdict = "met"
	missed     Verdict = "MISSED"
	Unmeasured Verdict = "not measured"
)

// Judge adds a target, with its verdict.
func (r *Report) Judge(t Target) {
	switch {
	case t.Figure == nil:
		t.Verdict = Unmeasured
	case t.AtLeast && *t.Figure >= t.Bound, !t.AtLeast && *t.Figure <= t.Bound:
		t.Verdict = Met
	default:
		t.Verdict = missed
	}
	r.Targets = append(r.Targets, t)
}

// WriteJSON writes what Read reads.
func (r *Report) WriteJSON(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc.Encode(r)
}

// Read reads a report's JSON.
func Read(path string) (*Report, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// A newer format's other fields may not decode.
	r := new(Report)
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), r)
	switch {
	case r.Format > Format:
		return nil, fmt.Errorf("%s has format %d, and this Cordon reads up to %d; use a newer one", path, r.Format, Format)
	case err != nil:
		return nil, fmt.Errorf("%s is not the bench.json of cordon bench --out: %w", path, err)
	case r.Format < 1 || len(r.Tables) == 0:
		return nil, fmt.Errorf("%s is not the bench.json of cordon bench --out, or holds no figures", path)
	}
	return r, nil
}
