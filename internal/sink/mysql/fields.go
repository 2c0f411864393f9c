package mysql

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
)

// putFields writes the rows that were only updated, each with just the columns that one of
// the changes touched, and asks for those that the target lacks. It returns the other outcomes.
func (t *tx) putFields(ctx context.Context, p *plan, m *merged, changes []change.Change) (rest []outcome, err error) {
	updates := map[change.Key]change.Row{}
	var keys []change.Key
	for _, o := range m.outcomes {
		// Only an upsert can store an ENUM's error value.
		if o.was == nil || o.removed || slices.ContainsFunc(p.enums, func(i int) bool { return o.row[i].Text == "0" && o.was[i] != o.row[i] }) {
			rest = append(rest, o)
		} else {
			updates[o.key], keys = p.Source.KeyRow(o.key), append(keys, o.key)
		}
	}
	for _, c := range changes {
		if c.Table != m.table || c.Before == nil || c.After == nil {
			continue
		}
		update := updates[m.table.KeyOf(c.After)]
		for i := range update {
			if c.Before[i] != c.After[i] {
				update[i] = c.After[i]
			}
		}
	}
	if err := t.send(ctx); err != nil {
		return nil, err
	}
	present, err := p.reader.Found(ctx, t.conn, keys)
	if err != nil {
		return nil, err
	}
	var rows []change.Row
	for _, key := range keys {
		if present[key] {
			rows = append(rows, updates[key])
		} else {
			t.ask(p, false, key)
		}
	}
	return rest, t.store(ctx, p, rows, func(z zone) error {
		for _, row := range z.rows(rows) {
			if err := t.add(ctx, p.updateSQL(p.Source.KeyOf(row), row)); err != nil {
				return err
			}
		}
		return nil
	})
}

// touched returns the row that a change leaves, with only the values that it changed.
func touched(c change.Change) change.Row {
	row := slices.Clone(c.After)
	for i, was := range c.Before {
		if was == row[i] {
			row[i] = change.Value{State: change.Unchanged}
		}
	}
	return row
}
