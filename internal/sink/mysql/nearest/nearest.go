// Package nearest turns a CREATE TABLE or ALTER TABLE that suits the source into the nearest one that the target takes.
// The result keeps every value, and keeps different keys different. It may lack what no row depends on.
//
// Target.Fit applies what is known of the target's version and settings, with a file for each subject: collation.go,
// column.go, index.go, options.go and quote.go. If the target still refuses, Target.Relax gives up a little more
// (relax.go). Both work on a statement's text, as statement.go takes it apart, and leave alone one that fits.
//
// Target.Diff compares that form with a table that the target has (diff.go, diffkeys.go and meaning.go).
package nearest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// Target is what a server can do.
type Target struct {
	server   mysqlconn.Server
	charsets catalog.Charsets
	// fromMariaDB says that the statements are MariaDB's.
	fromMariaDB bool
	fromVersion int
}

// ReadTarget describes a target for the statements of a source.
func ReadTarget(ctx context.Context, source, target sqlx.QueryerContext) (*Target, error) {
	from, err := mysqlconn.Describe(ctx, source)
	if err != nil {
		return nil, err
	}
	server, err := mysqlconn.Describe(ctx, target)
	if err != nil {
		return nil, err
	}
	facts, err := catalog.ReadServer(ctx, target)
	if err != nil {
		return nil, err
	}
	t := &Target{server: server, charsets: facts.Charsets, fromMariaDB: from.MariaDB(), fromVersion: from.Version()}
	return t, nil
}

// never is the version of a feature that a flavour does not have.
const never = 1 << 30

// has reports whether the target has a feature that came with these versions of MySQL and MariaDB.
func (t *Target) has(mysql, mariaDB int) bool {
	if t.server.MariaDB() {
		return t.server.Version() >= mariaDB
	}
	return t.server.Version() >= mysql
}

// OnlySourceEmptiesGeometries reports whether the source fills a geometry that becomes NOT NULL with no bytes, where
// the target refuses the ALTER.
func (t *Target) OnlySourceEmptiesGeometries() bool {
	return (t.fromMariaDB || t.fromVersion < 50700) && t.has(50700, never)
}

func (t *Target) pageSize() int {
	size, _ := strconv.Atoi(t.server["innodb_page_size"])
	return cmp.Or(size, 16384)
}

// Table is the subject of a statement.
type Table struct {
	// Source is the source's definition after the statement.
	Source *change.Table
	// Shown is the target's SHOW CREATE TABLE before an ALTER.
	Shown string
}

// Form is a statement, and how it differs from what the source has.
type Form struct {
	// SQL is empty if the target has nothing to do.
	SQL     string
	Changes []string
	// Resync says that the statement does not give the table's present rows the source's values.
	// Rekeys says the same of their keys.
	Resync, Rekeys bool
}

// draft is a Form in the making.
type draft struct {
	*statement
	target *Target
	source *change.Table
	// present is the table that an ALTER finds. It is empty for a CREATE.
	present *statement
	changes []string
	resync  bool
	rekeys  bool
}

// newDraft returns nil unless the statement defines or alters a table's parts.
func (t *Target) newDraft(from Form, table Table) *draft {
	parsed := parse(from.SQL)
	if parsed == nil {
		return nil
	}
	return &draft{
		statement: parsed, target: t, source: table.Source, present: cmp.Or(parse(table.Shown), &statement{}),
		changes: slices.Clone(from.Changes), resync: from.Resync, rekeys: from.Rekeys,
	}
}

func (d *draft) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.changes, text) {
		d.changes = append(d.changes, text)
	}
}

func (d *draft) form() Form {
	return Form{SQL: d.String(), Changes: d.changes, Resync: d.resync || d.rekeys, Rekeys: d.rekeys}
}

// Fit returns the form of a statement that the target should take.
func (t *Target) Fit(sql string, table Table) Form {
	d := t.newDraft(Form{SQL: sql}, table)
	if d == nil {
		return Form{SQL: sql}
	}
	d.quoteNames()
	d.fitIndexes()
	d.fitCollations()
	d.fitColumns()
	d.fitConstraints()
	d.fitRenames()
	d.fitPartitions()
	d.fitOptions()
	return d.form()
}

// Create gives a CREATE TABLE to try, in ever plainer forms, until one is not refused. It returns the last form,
// and why that cannot be made, or nil. db is the target, and is only asked to prepare statements.
func (t *Target) Create(
	ctx context.Context, db sqlx.PreparerContext, sql string, source *change.Table, try func(sql string) error,
) (form Form, refusal, err error) {
	table := Table{Source: source}
	form = t.Fit(sql, table)
	if obstacle := t.newDraft(form, table).obstacle(); obstacle != nil {
		return form, obstacle, nil
	}
	for {
		refusal = try(form.SQL)
		if !mysqlconn.Refused(refusal) {
			return form, nil, refusal
		}
		next, err := t.Relax(ctx, db, form, table, refusal)
		if err != nil || next.SQL == form.SQL {
			return form, refusal, err
		}
		form = next
	}
}
