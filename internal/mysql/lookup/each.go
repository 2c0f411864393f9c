package lookup

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
)

// eachBytes is about how many bytes of rows Visit holds at once.
const eachBytes = 8 << 20

// Each is Visit in a snapshot of its own.
func (t *Table) Each(ctx context.Context, db *sqlx.DB, keys []change.Key, visit func(change.Key, change.Row)) error {
	if t.takesOneStatement(keys) { // which is a snapshot by itself, and saves the three round trips of a transaction
		whole, _, err := t.visitList(ctx, db, keys, visit)
		if whole || err != nil {
			return err
		}
	}
	return Snapshot(ctx, db, func(q sqlx.QueryerContext) error { return t.Visit(ctx, q, keys, visit) })
}

// takesOneStatement reports whether visitList reads some keys with a single query.
func (t *Table) takesOneStatement(keys []change.Key) bool {
	hasJSON := slices.ContainsFunc(t.as.Columns, func(c change.Column) bool { return c.Kind() == change.JSON })
	return len(keys) > 0 && !hasJSON && !t.as.CollatedKey() && len(t.FirstList(keys)) == len(keys)
}

// Visit hands over each key in turn with the row that it names as the server
// compares keys, or nil.
func (t *Table) Visit(
	ctx context.Context, q sqlx.QueryerContext, keys []change.Key, visit func(change.Key, change.Row),
) error {
	for limit := len(keys); len(keys) > 0; {
		list := t.FirstList(keys[:min(limit, len(keys))])
		whole, fit, err := t.visitList(ctx, q, list, visit)
		if err != nil {
			return err
		}
		if whole {
			keys = keys[len(list):]
		} else {
			limit = fit
		}
	}
	return nil
}

// visitList is Visit for keys that fit one statement. If their rows are too large, it visits none,
// and says how many fit.
func (t *Table) visitList(
	ctx context.Context, q sqlx.QueryerContext, list []change.Key, visit func(change.Key, change.Row),
) (whole bool, fit int, _ error) {
	rows, size, err := t.Rows(ctx, q, t.In(list...), eachBytes)
	if err != nil || size > eachBytes && len(rows) < len(list) {
		return false, len(rows), err
	}
	byKey := make(map[change.Key]change.Row, len(rows))
	for _, row := range rows {
		byKey[t.as.KeyOf(row)] = row
	}
	var matches map[change.Key]change.Key
	if len(rows) > 0 && t.as.CollatedKey() {
		unmatched := slices.DeleteFunc(slices.Clone(list), func(key change.Key) bool { return byKey[key] != nil })
		matches, err = t.Match(ctx, q, unmatched)
		if err != nil {
			return false, 0, err
		}
	}
	for _, key := range list {
		if stored, other := matches[key]; other {
			visit(key, byKey[stored])
		} else {
			visit(key, byKey[key])
		}
	}
	return true, len(rows), nil
}
