// Package compare reads a MySQL target's table back as a sink.Copy, so that verify can compare it with the source.
// Which rows to compare, and what to do about a difference, is left to verify. Start at tableCopy.Compare.
// Digester is the faster way for a table without transforms, by hashes of key ranges.
package compare

import (
	"context"
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/history"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/rowimage"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
)

// tableCopy is a target table as a sink.Copy. Of a history that is
// the current versions, and of an audit the last values.
type tableCopy struct {
	db     *sqlx.DB
	plan   *plan.Plan
	hidden hiddenValues
	// frozen, unless it is nil, has the rows with which Compare answers. plan is then ready for comparing.
	frozen map[change.Key]change.Row
}

// newCopy reads a source table's rows in a target of a known definition. It finds no hidden values.
func newCopy(db *sqlx.DB, m sink.Mapping, definition *change.Table) (sink.Copy, error) {
	p := plan.New(m, definition)
	return tableCopy{db: db, plan: p}, p.Refusal
}

// Open reads a source table's rows by the definition that the target has now.
func Open(ctx context.Context, target *sqltx.Target, m sink.Mapping) (sink.Copy, error) {
	p, err := presentPlan(ctx, target.DB, m)
	if err != nil {
		return nil, err
	}
	columns, err := findHiddenColumns(ctx, target, p)
	return tableCopy{db: target.DB, plan: p, hidden: hiddenValues{target: target, plan: p, columns: columns}}, err
}

// presentPlan plans by the definition that the target has now. It fails if that cannot hold the source's rows.
func presentPlan(ctx context.Context, db *sqlx.DB, m sink.Mapping) (*plan.Plan, error) {
	definitions, err := plan.LoadTargets(ctx, db, []sink.Mapping{m})
	if err != nil {
		return nil, err
	}
	p := plan.New(m, definitions[m.Into])
	return p, p.Refusal
}

// Compare visits each key for which the target has something other than its row.
func (c tableCopy) Compare(ctx context.Context, keys []change.Key, rows []change.Row, visit func(sink.Mismatch)) error {
	if c.plan.Mode == route.Audit {
		return c.compareAudit(ctx, keys, rows, visit)
	}
	p, err := c.comparing(ctx)
	if err != nil {
		return err
	}
	// matched are the target's rows that stand for one of the source's, however their keys are spelled.
	matched := map[change.Key]bool{}
	var extra []sink.Mismatch
	next := 0
	err = c.each(ctx, keys, func(key change.Key, stored change.Row) {
		row := rows[next]
		next++
		switch {
		case row == nil:
			// Under another spelling of the key, it may be a row that the source has got since.
			if stored != nil && p.Source.KeyOf(stored) == key {
				extra = append(extra, c.mismatch(key, nil, p.Displayed(stored), nil).Clipped())
			}
		case stored == nil:
			visit(c.mismatch(key, p.Displayed(row), nil, nil))
		default:
			if p.Source.CollatedKey() {
				matched[p.Source.KeyOf(stored).Clone()] = true
			}
			if !p.Same(row, stored) {
				same := func(i int) bool { return p.SameAt(i, row[i], stored[i]) }
				visit(c.mismatch(key, p.Displayed(row), p.Displayed(stored), same))
			}
		}
	})
	for _, m := range extra {
		if !matched[m.Key] {
			visit(m)
		}
	}
	return err
}

func (c tableCopy) comparing(ctx context.Context) (*plan.Plan, error) {
	if c.frozen != nil {
		return c.plan, nil
	}
	return c.plan.ForComparing(ctx, c.db)
}

// each visits each key in turn with the target's row, or nil.
func (c tableCopy) each(ctx context.Context, keys []change.Key, visit func(change.Key, change.Row)) error {
	if c.frozen == nil {
		return c.plan.Reader.Each(ctx, c.db, keys, visit)
	}
	for _, key := range keys {
		visit(key, c.frozen[key])
	}
	return nil
}

// Freeze reads the rows of some keys in one snapshot.
func (c tableCopy) Freeze(ctx context.Context, keys []change.Key) (_ sink.Copy, err error) {
	frozen := c
	if c.plan.Mode == route.Audit {
		frozen.frozen, err = history.ReadLogged(ctx, c.db, c.plan, keys)
		return frozen, err
	}
	frozen.plan, err = c.comparing(ctx)
	if err != nil {
		return nil, err
	}
	frozen.frozen = map[change.Key]change.Row{}
	return frozen, c.each(ctx, keys, func(key change.Key, stored change.Row) { frozen.frozen[key] = stored })
}

func (c tableCopy) compareAudit(
	ctx context.Context, keys []change.Key, rows []change.Row, visit func(sink.Mismatch),
) error {
	logged := c.frozen
	if logged == nil {
		var err error
		logged, err = history.ReadLogged(ctx, c.db, c.plan, keys)
		if err != nil {
			return err
		}
	}
	for i, key := range keys {
		want, have := c.plan.Displayed(rows[i]), logged[key]
		if !slices.Equal(want, have) {
			visit(c.mismatch(key, want, have, func(i int) bool { return want[i] == have[i] }))
		}
	}
	return nil
}

// mismatch takes displayed rows. If there are two, same is asked about each column.
func (c tableCopy) mismatch(key change.Key, want, have change.Row, same func(column int) bool) sink.Mismatch {
	m := sink.Mismatch{Key: key, Missing: have == nil, Extra: want == nil}
	text := func(row change.Row, i int) *string {
		if rowimage.ValueAt(row, i).State != change.Present {
			return nil
		}
		return &row[i].Text
	}
	for i, column := range c.plan.Source.Columns {
		if m.Missing || m.Extra || !same(i) {
			m.Fields = append(m.Fields, sink.Field{Name: column.Name, Want: text(want, i), Have: text(have, i)})
		}
	}
	return m
}

// Scan keeps its place by a key in the target's own form, which the source's columns may have no room for.
func (c tableCopy) Scan(ctx context.Context, cursor []byte, limit int) (keys []change.Key, next []byte, err error) {
	reader := c.plan.Reader
	stored := c.plan.Source.KeysOnly()
	for i := range stored.Columns {
		stored.Columns[i] = *reader.Stored(&stored.Columns[i])
	}
	own := lookup.New(stored, c.plan.Target, plan.ShardFilter(c.plan.Mapping))
	page, next, err := pageAfter(ctx, c.db, own, cursor, limit)
	if err != nil {
		return nil, nil, err
	}
	query := fmt.Sprintf("SELECT %s,%s%s ORDER BY %s LIMIT %d",
		reader.KeyList(), own.KeyList(), reader.From(own.Within(page)), own.Columns(), limit)
	n := len(stored.Key)
	err = sqlvalue.Scan(ctx, c.db, query, func(row change.Row) bool {
		keys = append(keys, lookup.KeyOf(row[:n]))
		if len(keys) == limit {
			next = cursorAt(lookup.KeyOf(row[n:]))
		}
		return true
	})
	return slices.Compact(keys), next, err
}

// cursorAt has a prefix, so that the cursor of an empty key is not empty.
func cursorAt(key change.Key) []byte { return []byte(">" + key) }

// pageAfter returns a range that begins with the next rows. If it ends before the table does, next is a cursor there.
func pageAfter(
	ctx context.Context, db *sqlx.DB, table *lookup.Table, cursor []byte, limit int,
) (page change.Range, next []byte, err error) {
	if cursor != nil {
		page.After = new(cursor[1:])
	}
	page, shortened, err := table.Shorten(ctx, db, page, limit)
	if shortened {
		next = cursorAt(change.Key(*page.UpTo))
	}
	return page, next, err
}

// Leftovers returns rows that still hold a value of a hidden column.
func (c tableCopy) Leftovers(ctx context.Context, cursor []byte, limit int) ([]sink.Mismatch, []byte, error) {
	return c.hidden.scan(ctx, cursor, limit)
}

// Clear removes such values. It clears every row, or fails.
func (c tableCopy) Clear(ctx context.Context, keys []change.Key) ([]change.Key, error) {
	return nil, c.hidden.clear(ctx, keys)
}

// Spellings returns nothing for an audit, whose keys are compared by their bytes.
func (c tableCopy) Spellings(ctx context.Context, keys []change.Key) (spellings []change.Key, _ error) {
	if c.plan.Mode == route.Audit {
		return nil, nil
	}
	p, err := c.plan.ForComparing(ctx, c.db)
	if err != nil {
		return nil, err
	}
	err = p.Reader.Each(ctx, c.db, keys, func(key change.Key, stored change.Row) {
		if stored != nil && p.Source.KeyOf(stored) != key {
			spellings = append(spellings, p.Source.KeyOf(stored).Clone())
		}
	})
	return spellings, err
}

// Locate returns the rows that a delete of the keys would remove, which in a copy that keeps old rows is none.
func (c tableCopy) Locate(keys []change.Key) (places []sink.Place) {
	p := c.plan
	if p.Keeps() {
		return nil
	}
	for list := range p.Reader.Lists(keys) {
		where := p.Reader.In(list...)
		if filter := plan.ShardFilter(p.Mapping); filter != "" {
			where = filter + " AND (" + where + ")"
		}
		places = append(places, sink.Place{Table: p.Into, Where: where})
	}
	return places
}
