// Package retlschema creates freedoor's own tables, which are in the schema retl.
// Their only definition is schema.sql at the top of the module, the same file that a DBA runs.
// The package never alters a table that exists. What the tables hold is left to the packages that use them.
// Start reading at Install.
package retlschema

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// Role is what freedoor uses a server for. Its text is the heading of a part of schema.sql.
type Role string

// The roles. One server may have several.
const (
	Source Role = "each source"
	// Receipts is optional. A source that lacks its table serves requests all the same.
	Receipts Role = "a source that is to have receipts"
	Target   Role = "each target"
	TwoWay   Role = "each side of a two-way pair"
	State    Role = "the state database"
)

// rolePhrases lets a fault translate the roles.
var rolePhrases = map[Role]fault.Phrase{
	Source:   fault.Phrase(Source),
	Receipts: fault.Phrase(Source),
	Target:   fault.Phrase(Target),
	TwoWay:   fault.Phrase(TwoWay),
	State:    fault.Phrase(State),
}

var (
	createSchema = regexp.MustCompile(`CREATE DATABASE [^;]+;`)
	createTable  = regexp.MustCompile(`CREATE TABLE IF NOT EXISTS retl\.(\w+) [^;]+;`)
)

// Table is one table of schema.sql.
type Table struct {
	// Name is without the schema.
	Name string
	// Create is its CREATE TABLE statement.
	Create string
}

// Tables returns the role's tables, in the order of schema.sql.
func (r Role) Tables() []Table {
	_, part, _ := strings.Cut(freedoor.Schema, "\n-- On "+string(r))
	part, _, _ = strings.Cut(part, "\n-- On ")
	var tables []Table
	for _, match := range createTable.FindAllStringSubmatch(part, -1) {
		tables = append(tables, Table{Name: match[1], Create: match[0]})
	}
	return tables
}

// Missing returns the statements of schema.sql that a server still needs for a role.
func Missing(ctx context.Context, db sqlx.QueryerContext, role Role) ([]string, error) {
	const query = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'retl'"
	var existing []string
	if err := sqlx.SelectContext(ctx, db, &existing, query); err != nil {
		return nil, err
	}
	var statements []string
	if len(existing) == 0 {
		statements = append(statements, createSchema.FindString(freedoor.Schema))
	}
	for _, table := range role.Tables() {
		if !slices.Contains(existing, table.Name) {
			statements = append(statements, table.Create)
		}
	}
	return statements, nil
}

// Install creates the tables that a server lacks for a role, and touches no other.
// Several processes may run it at once, and the next run finishes one that was interrupted.
func Install(ctx context.Context, db *sqlx.DB, role Role) error {
	statements, err := Missing(ctx, db, role)
	if err != nil {
		return err
	}
	err = create(ctx, db, statements)
	if mysqlconn.Denied(err) {
		return fault.AccessDenied.
			Cause("cannot create freedoor's tables on %s: %w", rolePhrases[role], err).
			Cure("grant CREATE on retl.*, or have a DBA run this there:\n%s", strings.Join(statements, "\n"))
	}
	return err
}

// create runs the first statement alone, since it may make the schema. The others mostly wait for the disk
// or the network, so a few run at once.
func create(ctx context.Context, db *sqlx.DB, statements []string) error {
	const atOnce = 4
	if len(statements) == 0 {
		return nil
	}
	if _, err := db.ExecContext(ctx, statements[0]); err != nil {
		return err
	}
	group, _ := fault.NewGroup(ctx) // its context is not used, so that no statement is left running
	group.SetLimit(atOnce)
	for _, statement := range statements[1:] {
		group.Go(func() error {
			_, err := db.ExecContext(ctx, statement)
			return err
		})
	}
	return group.Wait()
}
