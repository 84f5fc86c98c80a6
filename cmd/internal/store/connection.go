package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	_ "github.com/ncruces/go-sqlite3/driver" // It registers "sqlite3".
)

// A querier is the connection, or a transaction on it.
type querier interface {
	// with gives use the statement for a query, and the connection to itself.
	with(query string, use func(*sql.Stmt) error) error
}

// A connection is the only one of its Store. Writers queue for it, which is
// fairer than in SQLite's busy handler. It keeps its statements, since preparing
// one costs more than running it.
type connection struct {
	path string
	pool *sql.DB

	mu       sync.Mutex
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
}

func connect(path, name string) (_ *connection, err error) {
	c := &connection{path: path, prepared: map[string]*sql.Stmt{}}
	if c.pool, err = sql.Open("sqlite3", name); err != nil {
		return nil, err
	}
	if c.conn, err = c.pool.Conn(context.Background()); err != nil {
		return nil, errors.Join(explain(path, err), c.pool.Close())
	}
	return c, nil
}

func (c *connection) close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, statement := range c.prepared {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.conn.Close(), c.pool.Close())
}

func (c *connection) with(query string, use func(*sql.Stmt) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return locked{c}.with(query, use)
}

// A locked is a connection whose mu is held.
type locked struct{ *connection }

func (c locked) with(query string, use func(*sql.Stmt) error) (err error) {
	statement := c.prepared[query]
	if statement == nil {
		if statement, err = c.conn.PrepareContext(context.Background(), query); err != nil {
			return explain(c.path, err)
		}
		c.prepared[query] = statement
	}
	return explain(c.path, use(statement))
}

// A transaction runs nothing after a failure of the disk. SQLite may have rolled
// it back, and would then commit each further statement by itself.
type transaction struct {
	locked
	failure error
}

func (t *transaction) with(query string, use func(*sql.Stmt) error) error {
	if t.failure != nil {
		return t.failure
	}
	err := t.locked.with(query, use)
	if passing(err) {
		t.failure = err
	}
	return err
}

func (c *connection) transact(work func(querier) error) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := &transaction{locked: locked{c}}
	if err := exec(q, `BEGIN IMMEDIATE`); err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			_ = exec(q.locked, `ROLLBACK`) // SQLite may have done so itself.
		}
	}()
	if err = work(q); err == nil {
		err = exec(q, `COMMIT`)
	}
	committed = err == nil
	return err
}

// script runs several statements, in a transaction.
func (c *connection) script(statements string) error {
	return c.transact(func(querier) error {
		_, err := c.conn.ExecContext(context.Background(), statements)
		return explain(c.path, err)
	})
}

func run(q querier, query string, args ...any) (result sql.Result, err error) {
	err = q.with(query, func(s *sql.Stmt) (err error) {
		result, err = s.Exec(args...)
		return err
	})
	return result, err
}

func exec(q querier, query string, args ...any) error {
	_, err := run(q, query, args...)
	return err
}

// change is exec for a statement that must find a row.
func change(q querier, query string, args ...any) error {
	result, err := run(q, query, args...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n > 0 {
		return err
	}
	return ErrMissing
}

// all reads each row into a T, at the places that fields returns.
func all[T any](q querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	list := []T{}
	err := q.with(query, func(s *sql.Stmt) error {
		rows, err := s.Query(args...)
		if err != nil {
			return err
		}
		defer rows.Close() //nolint:errcheck // Err tells.
		for rows.Next() {
			var item T
			if err := rows.Scan(fields(&item)...); err != nil {
				return err
			}
			list = append(list, item)
		}
		return rows.Err()
	})
	return list, err
}

func one[T any](q querier, fields func(*T) []any, query string, args ...any) (item T, err error) {
	list, err := all(q, fields, query, args...)
	if err != nil {
		return item, err
	}
	if len(list) == 0 {
		return item, ErrMissing
	}
	return list[0], nil
}

func itself[T any](v *T) []any { return []any{v} }
