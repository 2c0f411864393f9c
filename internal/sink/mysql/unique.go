package mysql

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/sink/mysql/coldef"
	"github.com/freedoor/freedoor/internal/sink/mysql/conflict"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/rowimage"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
)

// uniqueResolver is for a change that needs a unique value which another row of the target holds. That row is
// moved away only if the source shows it to be stale: by having the same unique key, or other values in the row.
type uniqueResolver struct {
	rows     *sqltx.RowWriter
	attempts attempter
	source   sourceReader
	// conflicts is nil unless the target is a side of a two-way pair. It then decides which row wins.
	conflicts *conflict.Resolver
	log       *slog.Logger
}

// blocker is a row of the target that holds a value of a unique index.
type blocker struct {
	key   change.Key
	index uniqueIndex
	// current has what the source holds now in the index's columns. It is nil if the row is gone, or was not read.
	current change.Row
}

// makeRoom takes the stale rows out of a change's way, and refetches them together with the changed row.
// It touches none if one of them may be right. It reports whether the change is to be tried again.
func (u *uniqueResolver) makeRoom(
	ctx context.Context, p *plan.Plan, c change.Change, snapshot []change.Change,
) (retry bool, err error) {
	blockers, err := u.findBlockers(ctx, p, c)
	if err != nil {
		return false, err
	}
	if u.conflicts != nil {
		return u.resolveInPair(ctx, c, blockers)
	}
	key := p.Source.KeyOf(c.After)
	placeInSnapshot := func(key change.Key) int {
		return slices.IndexFunc(snapshot, func(c change.Change) bool { return p.Source.KeyOf(c.After) == key })
	}
	for i, b := range blockers {
		place := placeInSnapshot(b.key)
		if 0 <= place && place < placeInSnapshot(key) { // it has just been written, so it is not stale
			return u.refetchIfOutdated(ctx, p, c, b.index)
		}
		stale, err := u.confirmStale(ctx, p, &blockers[i])
		if err != nil {
			return false, err
		}
		if !stale {
			return u.refetchIfOutdated(ctx, p, c, b.index)
		}
	}
	for _, b := range blockers {
		if placeInSnapshot(b.key) < 0 {
			u.rows.Refetch(p, key, b.key)
			u.log.Warn("a stale row gave way to a unique value, and is asked for again",
				"table", p.Source.Name, "key", sqlvalue.DisplayKey(p.Source, b.key))
		}
		if err := u.moveAway(ctx, p, b); err != nil {
			return false, err
		}
	}
	return true, nil
}

// onlyStaleRowsBlock reports whether the source has all the unique indexes of a target that has no key of its own.
func (u *uniqueResolver) onlyStaleRowsBlock(ctx context.Context, p *plan.Plan) (bool, error) {
	indexes, err := loadUniqueIndexes(ctx, u.rows.Tx.Conn(), p.Target.Name)
	own := func(index uniqueIndex) bool {
		// Of the source's indexes on expressions, its definition tells only whether there are any.
		computed := p.Source.HiddenColumns && slices.ContainsFunc(index, uniquePart.isExpression)
		return !computed && !index.impliedBy(p)
	}
	return p.Target.Keyless() && !slices.ContainsFunc(indexes, own), err
}

func (u *uniqueResolver) resolveInPair(ctx context.Context, c change.Change, blockers []blocker) (bool, error) {
	for _, b := range blockers {
		won, err := u.conflicts.ResolveDuplicate(ctx, c, b.key)
		if !won || err != nil {
			return false, err
		}
	}
	return true, nil
}

// confirmStale reports whether the source shows that a blocker is stale, and notes what the source holds instead.
func (u *uniqueResolver) confirmStale(ctx context.Context, p *plan.Plan, b *blocker) (bool, error) {
	implied := b.index.impliedBy(p)
	if implied && !p.OwnColumns {
		return true, nil
	}
	columns := b.index.columnsIn(p.Source)
	current, known, err := u.source.row(ctx, p.Mapping, b.key, columns)
	if err != nil || !known || current == nil {
		return known || implied, err
	}
	filter := plan.ShardFilter(p.Mapping)
	stored, err := plan.Project(p.Source, columns).Read(ctx, u.rows.Tx.Conn(), p.Target, filter, b.key)
	if err != nil || stored[0] == nil {
		return true, err
	}
	if !p.DiffersIn(columns, current, stored[0]) {
		return implied, nil
	}
	b.current = current
	return true, nil
}

// refetchIfOutdated is for a change that collides with a row which may be right. If the source's row
// has given up the value since, the collision is over, and a look-up takes the change's place.
func (u *uniqueResolver) refetchIfOutdated(
	ctx context.Context, p *plan.Plan, c change.Change, index uniqueIndex,
) (retry bool, err error) {
	columns := index.columnsIn(p.Source)
	current, known, err := u.source.row(ctx, p.Mapping, p.Source.KeyOf(c.After), columns)
	if err != nil {
		return false, err
	}
	if !known || current != nil && !p.DiffersIn(columns, current, c.After) {
		return true, nil
	}
	u.rows.RefetchOrErase(p, rowimage.Keys(c))
	return false, nil
}

// moveAway gives a stale row the unique values that the source has for it, which keeps the target's
// own columns. If the source has none, or they are taken too, the row is deleted.
func (u *uniqueResolver) moveAway(ctx context.Context, p *plan.Plan, b blocker) error {
	if b.current != nil {
		refusal, err := u.attempts.run(ctx, func() error {
			_, err := u.rows.Update(ctx, p, b.key, b.current)
			return err
		})
		if refusal == nil || err != nil {
			return err
		}
	}
	u.rows.Tx.Queue(p.DeleteSQL(p.Reader.In(b.key)))
	return u.rows.Tx.Flush(ctx)
}

// findBlockers returns the other rows that hold one of a change's unique values.
func (u *uniqueResolver) findBlockers(ctx context.Context, p *plan.Plan, c change.Change) ([]blocker, error) {
	conn := u.rows.Tx.Conn()
	indexes, err := loadUniqueIndexes(ctx, conn, p.Target.Name)
	if err != nil {
		return nil, err
	}
	if u.conflicts == nil { // an expression may find a row that is not in the way, which only the source can clear
		if err := loadExpressions(ctx, conn, p.Target.Name, indexes); err != nil {
			return nil, err
		}
	}
	var found []blocker
	others := " AND NOT " + p.Reader.In(rowimage.Keys(c)...)
	for _, index := range indexes {
		where := p.Where(index.sameValueSQL(p, c.After) + others)
		query := "SELECT " + p.Reader.KeyList() + " FROM " + p.Target.Name.Quoted() + where
		err := sqlvalue.Scan(ctx, conn, query, func(row change.Row) bool {
			if key := lookup.KeyOf(row); sqlvalue.Fits(string(key)) {
				found = append(found, blocker{key: key, index: index})
			}
			return true
		})
		garbled := slices.ContainsFunc(index, uniquePart.isExpression) && mysqlconn.Refused(err)
		if err != nil && !garbled {
			return nil, err
		}
	}
	return found, nil
}

// uniqueIndex is a unique index of the target, other than its primary key.
type uniqueIndex []uniquePart

// uniquePart has no Column if it is an expression. That is empty until it is loaded, or if it cannot be read.
type uniquePart struct {
	change.IndexPart
	index      string
	place      int
	expression string
}

func (part uniquePart) isExpression() bool { return part.Column == "" }

// uses reports whether a part is a column, or seems to refer to it.
func (part uniquePart) uses(column string) bool {
	return strings.EqualFold(part.Column, column) ||
		strings.Contains(strings.ToLower(part.expression), strings.ToLower(change.QuoteName(column)))
}

// sameResultSQL returns the condition that the expression has the value which it would have for a row.
func (part uniquePart) sameResultSQL(p *plan.Plan, row change.Row) string {
	var values []string
	for _, i := range (uniqueIndex{part}).columnsIn(p.Source) {
		if row[i].State > change.Null || !sqlvalue.Fits(row[i].Text) {
			return "FALSE"
		}
		from := &p.Source.Columns[i]
		value := sqlvalue.NewEncoder(from, p.Reader.Stored(from)).Append(nil, row[i])
		values = append(values, string(value)+" AS "+change.QuoteName(from.Name))
	}
	if values == nil {
		return "FALSE"
	}
	return fmt.Sprintf("(%s)=(SELECT %[1]s FROM (SELECT %s) AS changed)", part.expression, strings.Join(values, ","))
}

// loadExpressions completes the parts that are expressions. Only a server that can have those is asked.
func loadExpressions(ctx context.Context, conn *sqlx.Conn, table change.TableName, indexes []uniqueIndex) error {
	const query = "SELECT COALESCE(MAX(expression), '') FROM information_schema.statistics" +
		" WHERE table_schema = ? AND table_name = ? AND index_name = ? AND seq_in_index = ?"
	for _, index := range indexes {
		for n, part := range index {
			if !part.isExpression() {
				continue
			}
			var shown string
			err := conn.GetContext(ctx, &shown, query, table.Schema, table.Name, part.index, part.place)
			if err != nil {
				return err
			}
			// The catalog escapes each quote. With any other backslash, it is not sure where a string ends.
			expression := strings.ReplaceAll(shown, `\'`, "'")
			if !strings.Contains(expression, `\`) {
				index[n].expression = expression
			}
		}
	}
	return nil
}

// loadUniqueIndexes reads what the target has now, since an index may have come after the plan.
func loadUniqueIndexes(ctx context.Context, conn *sqlx.Conn, table change.TableName) ([]uniqueIndex, error) {
	var parts []struct {
		Index  string `db:"i"`
		Column string `db:"c"`
		Prefix int    `db:"p"`
		Place  int    `db:"n"`
	}
	const query = "SELECT index_name AS i, COALESCE(column_name, '') AS c, COALESCE(sub_part, 0) AS p," +
		" seq_in_index AS n FROM information_schema.statistics" +
		" WHERE table_schema = ? AND table_name = ? AND non_unique = 0 AND index_name <> 'PRIMARY' ORDER BY index_name"
	err := conn.SelectContext(ctx, &parts, query, table.Schema, table.Name)
	var indexes []uniqueIndex
	for n, part := range parts {
		if n == 0 || parts[n-1].Index != part.Index {
			indexes = append(indexes, nil)
		}
		last := &indexes[len(indexes)-1]
		column := change.IndexPart{Column: part.Column, Prefix: part.Prefix}
		*last = append(*last, uniquePart{IndexPart: column, index: part.Index, place: part.Place})
	}
	return indexes, err
}

// sameValueSQL returns the condition for a row that has the same value in the index as the given one.
func (x uniqueIndex) sameValueSQL(p *plan.Plan, row change.Row) string {
	terms := make([]string, len(x))
	for n, part := range x {
		i := p.Source.ColumnIndex(part.Column)
		switch {
		case part.isExpression():
			terms[n] = part.sameResultSQL(p, row)
		case p.ShardColumn != "" && strings.EqualFold(part.Column, p.ShardColumn):
			terms[n] = "TRUE"
		case i < 0 || row[i].State != change.Present: // NULL, or a value that we do not know
			terms[n] = "FALSE"
		default:
			from := &p.Source.Columns[i]
			name := change.QuoteName(part.Column)
			value := string(sqlvalue.NewEncoder(from, p.Reader.Stored(from)).Append(nil, row[i]))
			terms[n] = name + "=" + value
			if part.Prefix > 0 {
				terms[n] = fmt.Sprintf("LEFT(%s,%d)=LEFT(%s,%[2]d)", name, part.Prefix, value)
			}
		}
	}
	return strings.Join(terms, " AND ")
}

// columnsIn returns those of the index's columns that a table has.
func (x uniqueIndex) columnsIn(table *change.Table) (columns []int) {
	for i, c := range table.Columns {
		if slices.ContainsFunc(x, func(part uniquePart) bool { return part.uses(c.Name) }) {
			columns = append(columns, i)
		}
	}
	return columns
}

// impliedBy reports whether the source has a unique index under which no two of its rows can collide in this one.
func (x uniqueIndex) impliedBy(p *plan.Plan) bool {
	uncovered := func(own change.IndexPart) bool {
		i := p.Source.ColumnIndex(own.Column)
		if i < 0 || coldef.CollatesLoosely(p.Source.Columns[i], *p.Stored[i]) || p.MayRound(i) {
			return true
		}
		return !slices.ContainsFunc(x, func(part uniquePart) bool {
			longEnough := part.Prefix == 0 || 0 < own.Prefix && own.Prefix <= part.Prefix
			return longEnough && strings.EqualFold(part.Column, own.Column)
		})
	}
	return slices.ContainsFunc(p.Source.Uniques, func(u change.Unique) bool {
		return !u.Doubtful && !slices.ContainsFunc(u.Parts, uncovered)
	})
}
