package store

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A table says how replicas name a table's rows.
type table struct {
	name string
	key  []string
	// parent's rows take this table's with them when they go. The key's first column names one.
	parent string
	// private rows are only for fronts and the session's holder.
	private bool
}

// tables has parents first. Events are not here, as each replica numbers them alike from the ledger.
var tables = []table{
	{name: "sessions", key: []string{"id"}},
	{name: "calls", key: []string{"session", "seq"}, parent: "sessions", private: true},
	{name: "seen", key: []string{"session", "seq", "attachment", "who"}, parent: "sessions", private: true},
	{name: "artifacts", key: []string{"session", "id", "path"}, parent: "sessions", private: true},
	{name: "leases", key: []string{"leased"}, parent: "sessions"},
	{name: "kills", key: []string{"session"}, parent: "sessions"},
	{name: "brief", key: []string{"session"}, parent: "sessions", private: true},
	{name: "approvals", key: []string{"session", "id"}, parent: "sessions"},
	{name: "packs", key: []string{"session"}, parent: "sessions"},
	{name: "received", key: []string{"id"}, private: true},
	{name: "policies", key: []string{"seq"}},
	{name: "tokens", key: []string{"name"}},
	{name: "published", key: []string{"id"}},
	{name: "versions", key: []string{"artifact", "number"}, parent: "published"},
	{name: "threads", key: []string{"artifact", "id"}, parent: "published"},
	{name: "steps", key: []string{"artifact", "comment", "number"}, parent: "published"},
}

// longestKey is how many columns the table of touched rows has for one.
const longestKey = 4

func tableNamed(name string) (table, error) {
	if i := slices.IndexFunc(tables, func(t table) bool { return t.name == name }); i >= 0 {
		return tables[i], nil
	}
	return table{}, fmt.Errorf("the fleet's state has a table %.50q, which this Cordon does not know", name)
}

func (t table) where() string { return " WHERE " + strings.Join(t.key, " = ? AND ") + " = ?" }

// noting is the script that has a connection list the rows that are written while temp.noting has a row.
func noting() string {
	script := `CREATE TEMP TABLE noting (now); CREATE TEMP TABLE touched (tab, k1, k2, k3, k4);`
	for _, t := range tables {
		for _, op := range []string{"INSERT", "UPDATE", "DELETE"} {
			row, when := "new.", `EXISTS (SELECT 1 FROM noting)`
			if op == "DELETE" {
				if row = "old."; t.parent != "" {
					when += fmt.Sprintf(` AND EXISTS (SELECT 1 FROM %s WHERE id = old.%s)`, t.parent, t.key[0])
				}
			}
			key := row + strings.Join(t.key, ", "+row) + strings.Repeat(", NULL", longestKey-len(t.key))
			script += fmt.Sprintf(`CREATE TEMP TRIGGER %[1]s_%[2]s AFTER %[2]s ON %[1]s WHEN %[3]s BEGIN INSERT INTO touched VALUES ('%[1]s', %[4]s); END;`,
				t.name, op, when, key)
		}
	}
	return script
}

// A row is as a write left it. Its cells are SQLite's values: integers, text, bytes or nil.
type row struct {
	Table string `cbor:"t"`
	Key   []any  `cbor:"k"`
	// Cells follow the table's columns. A row that was deleted has none.
	Cells []any `cbor:"c,omitempty"`
}

// touchedRows lists those that were written, in the order of their first writes.
func touchedRows(q querier) ([]row, error) {
	rows, err := all(q, func(r *row) []any {
		r.Key = make([]any, longestKey)
		return append([]any{&r.Table}, pointers(r.Key)...)
	}, `SELECT * FROM touched GROUP BY tab, k1, k2, k3, k4 ORDER BY min(rowid)`)
	for i := range rows {
		r := &rows[i]
		t, failure := tableNamed(r.Table)
		if r.Key = r.Key[:len(t.key)]; failure == nil {
			r.Cells, failure = cellsOf(q, `SELECT * FROM `+t.name+t.where(), r.Key)
		}
		err = errors.Join(err, failure)
	}
	return rows, err
}

func pointers(cells []any) (to []any) {
	for i := range cells {
		to = append(to, &cells[i])
	}
	return to
}

func cellsOf(q querier, query string, key []any) (cells []any, err error) {
	err = q.with(query, func(s *sql.Stmt) error {
		found, err := s.Query(key...)
		if err != nil {
			return err
		}
		defer found.Close() //nolint:errcheck // Err tells.
		if !found.Next() {
			return found.Err()
		}
		columns, err := found.Columns()
		cells = make([]any, len(columns))
		return errors.Join(err, found.Scan(pointers(cells)...))
	})
	return cells, err
}

// statements holds, by table, the one that stores a row whether or not it is there.
type statements map[string]string

func upserts(q querier) (statements, error) {
	made := statements{}
	for _, t := range tables {
		columns, err := all(q, itself[string], `SELECT name FROM pragma_table_info(?) ORDER BY cid`, t.name)
		if err != nil {
			return nil, err
		}
		values := ` INTO ` + t.name + ` VALUES (?` + strings.Repeat(", ?", len(columns)-1) + `)`
		made[t.name] = fmt.Sprintf(`INSERT%s ON CONFLICT DO UPDATE SET (%s) = (excluded.%s)`, values, strings.Join(columns, ", "), strings.Join(columns, ", excluded."))
		if t.name == "artifacts" { // One that is made again becomes the newest.
			made[t.name] = `INSERT OR REPLACE` + values
		}
	}
	return made, nil
}

// put stores the rows of the tables that want chooses.
func (s statements) put(q querier, rows []row, want func(table) bool) error {
	for _, r := range rows {
		t, err := tableNamed(r.Table)
		switch {
		case err != nil || !want(t):
		case len(r.Cells) == 0:
			err = exec(q, `DELETE FROM `+t.name+t.where(), r.Key...)
		default:
			err = exec(q, s[t.name], r.Cells...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
