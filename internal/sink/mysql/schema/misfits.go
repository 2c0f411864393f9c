package schema

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/coldef"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/trashbin"
)

// This file is an ALTER that the source got through by leaving rows out: an online schema change copies with INSERT
// IGNORE, and ALTER IGNORE does the same. The target still has those rows, and they break the new definition. So it
// too leaves rows out, into the trash. Where it keeps another of two duplicates than the source, the resync mends that.

// brokenByRows reports whether an ALTER was refused because rows break a key, a check, NOT NULL or the
// partitioning.
func brokenByRows(refusal error) bool {
	const checkViolated, constraintFailed = 3819, 4025 // MySQL's and MariaDB's
	switch mysqlconn.Number(refusal) {
	case gomysql.ER_DUP_ENTRY, gomysql.ER_DUP_UNIQUE, gomysql.ER_DUP_KEY, gomysql.ER_NO_PARTITION_FOR_GIVEN_VALUE,
		gomysql.ER_INVALID_USE_OF_NULL, checkViolated, constraintFailed:
		return true
	default:
		return false
	}
}

// mayRemoveMisfits reports whether rows may be deleted to get an edit through. They must be the edited table's own,
// and a resync must follow. In a two-way pair the deletes would reach the source.
func (p *planner) mayRemoveMisfits(t *tableEdit, columns *columnChanges) bool {
	e, m := t.edit, t.mapping
	varies := slices.ContainsFunc(e.Clauses, func(c ddl.Clause) bool { return c.Varies })
	rowsLeft := e.Unlogged && e.Removes != sink.NoRows
	ownRows := m.Mode == route.Mirror && !m.Keeps() && !m.SharesKeys()
	return (rowsLeft || varies && columns.keysDiffer) && ownRows && !p.twoWay
}

// withoutGeometrySteps returns the steps that remove the rows which lack a geometry that an edit requires, or nil.
// The source has given them one of no bytes, which the target takes only in a new row. So a resync must follow.
func (p *planner) withoutGeometrySteps(t *tableEdit) []step {
	m := t.mapping
	if !p.emptiesGeometries || m.Mode != route.Mirror || m.Keeps() || m.Merges || p.twoWay || isCreate(t.edit) {
		return nil
	}
	var conditions []string
	for _, c := range t.after.Columns {
		origin, _ := t.origin(c.Name)
		switch {
		case !c.IsGeometry() || c.Nullable || c.Generated:
		case origin == nil:
			conditions = append(conditions, "TRUE")
		case origin.Nullable:
			conditions = append(conditions, change.QuoteName(origin.Name)+" IS NULL")
		}
	}
	if conditions == nil {
		return nil
	}
	own := &planner{statement: p.statement}
	rows := strings.Join(conditions, " OR ")
	own.add(m, quiet, "DELETE FROM "+m.Into.Quoted()+" WHERE "+rows)
	own.trashFirst(m, trashbin.Removal{Rows: trashbin.Rows{Where: rows}, Part: "rows without a geometry"})
	return own.steps
}

// withMisfitSteps returns steps, and those that may run for them.
func withMisfitSteps(steps []step) []step {
	all := slices.Clone(steps)
	for _, s := range steps {
		all = append(all, s.Misfits...)
	}
	return all
}

// misfitSteps returns the steps that remove the rows which the target could not keep under some ALTERs, each given
// by its clauses. renamed is what those do to the columns. The server itself picks the rows, by an INSERT IGNORE
// into a scratch table that has the new definition and each row's old key. If that is refused, no row is deleted.
func (p *planner) misfitSteps(t *tableEdit, alters []string, renamed renames) []step {
	m := t.mapping
	own := &planner{statement: p.statement, otherShards: p.otherShards}
	if len(t.target.Key) == 0 { // nothing names a row, so the resync brings them all
		own.truncate(m)
		return own.steps
	}
	// The name is one that no wildcard matches, in case a pipeline follows the target.
	name := fmt.Sprintf("_%.40s_%s_new", m.Into.Name, strings.ToLower(rand.Text()[:8]))
	scratch := change.TableName{Schema: m.Into.Schema, Name: name}
	onScratch := func(statement string) {
		own.steps = append(own.steps, step{SQL: statement, Table: m.Source.Name.String(), Need: quiet, Watch: scratch})
	}
	onScratch("CREATE TABLE " + scratch.Quoted() + " LIKE " + m.Into.Quoted())
	for _, clauses := range alters {
		onScratch("ALTER TABLE " + scratch.Quoted() + " " + clauses)
	}

	oldKey := t.target.KeysOnly()
	var key, keyCopies, additions []string
	for i := range oldKey.Columns {
		c := &oldKey.Columns[i]
		key = append(key, c.Name)
		c.Name = fmt.Sprintf("freedoor_old_key_%d", i)
		keyCopies = append(keyCopies, c.Name)
		additions = append(additions, "ADD COLUMN "+coldef.SQL(*c))
	}
	additions = append(additions, "ADD KEY ("+keyPartsSQL(oldKey)+")")
	onScratch("ALTER TABLE " + scratch.Quoted() + " " + strings.Join(additions, ", "))

	from, into := copiedColumns(t, renamed)
	ofShard := plan.ShardFilter(*m)
	if ofShard == "" {
		ofShard = "TRUE"
	}
	onScratch(fmt.Sprintf("INSERT IGNORE INTO %s (%s) SELECT %s FROM %s WHERE %s ORDER BY %s", scratch.Quoted(),
		namesSQL(append(into, keyCopies...)), namesSQL(append(from, key...)), m.Into.Quoted(), ofShard, namesSQL(key)))

	misfits := fmt.Sprintf("%s AND EXISTS (SELECT 1 FROM %s) AND (%s) NOT IN (SELECT %s FROM %[2]s)",
		ofShard, scratch.Quoted(), namesSQL(key), namesSQL(keyCopies))
	own.add(m, quiet, "DELETE FROM "+m.Into.Quoted()+" WHERE "+misfits)
	own.trashFirst(m, trashbin.Removal{Rows: trashbin.Rows{Where: misfits}, Part: "rows that no longer fit"})
	onScratch("DROP TABLE IF EXISTS " + scratch.Quoted())
	return own.steps
}

// copiedColumns returns the old and the new names of the target's columns whose values an edit keeps.
func copiedColumns(t *tableEdit, renamed renames) (from, into []string) {
	for _, c := range t.target.Columns {
		name := renamed.column(c.Name)
		at := t.after.ColumnIndex(name)
		if name != "" && !c.Generated && (at < 0 || !t.after.Columns[at].Generated) {
			from, into = append(from, c.Name), append(into, name)
		}
	}
	return from, into
}
