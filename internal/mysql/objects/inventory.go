package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
)

// systemSchemas are on every server.
var systemSchemas = []string{"mysql", "sys", "information_schema", "performance_schema"}

// Inventory has the names of a server's tables, views, routines and events, as far as the user may see them.
type Inventory struct {
	Server catalog.Server
	ids    map[ID]ID
}

// NewInventory makes one of the given objects.
func NewInventory(server catalog.Server, ids ...ID) Inventory {
	inventory := Inventory{Server: server, ids: map[ID]ID{}}
	for _, id := range ids {
		inventory.ids[inventory.key(id)] = id
	}
	return inventory
}

// ReadInventory opens no table.
func ReadInventory(ctx context.Context, db *sqlx.DB) (Inventory, error) {
	server, err := catalog.ReadServer(ctx, db)
	if err != nil {
		return Inventory{}, err
	}
	ids, err := selectIDs(ctx, db,
		"SELECT IF(table_type = 'VIEW', 'view', 'table'), table_schema, table_name FROM information_schema.tables",
		"SELECT LOWER(routine_type), routine_schema, routine_name FROM information_schema.routines",
		"SELECT 'event', event_schema, event_name FROM information_schema.events")
	return NewInventory(server, ids...), err
}

func selectIDs(ctx context.Context, db *sqlx.DB, queries ...string) (ids []ID, err error) {
	for _, query := range queries {
		found, err := scanIDs(ctx, db, query)
		if err != nil {
			return nil, fmt.Errorf("list the objects in information_schema: %w", err)
		}
		ids = append(ids, found...)
	}
	return ids, nil
}

func scanIDs(ctx context.Context, db *sqlx.DB, query string) (ids []ID, err error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id ID
		if err := rows.Scan(&id.Kind, &id.Schema, &id.Name); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}

// key is the same for all that the server takes for one name.
func (in Inventory) key(id ID) ID {
	id.TableName = fold(in.Server, id.TableName)
	switch id.Kind {
	case Table, View:
		id.Kind = Table
	default:
		id.Name = strings.ToLower(id.Name)
	}
	return id
}

// Has reports whether the server has an object. A view and a table can stand in for each other.
func (in Inventory) Has(id ID) bool {
	_, has := in.ids[in.key(id)]
	return has
}

// Use is an object that a text names, and the privilege that it needs on it.
type Use struct {
	ID
	Privilege string
}

// Uses returns what a text in a schema names. It leaves out the server's own objects, and what is probably none.
func (in Inventory) Uses(c Code, home string) (uses []Use) {
	for _, r := range findReferences(ddl.Words(c.Text, c.SQLMode, in.Server)) {
		id, listed := in.ids[in.key(r.in(home))]
		if !listed {
			id = r.in(home)
		}
		// The user may not see all that is in another schema.
		certain := listed || r.Schema != "" && r.Schema != home || r.Kind == Procedure
		use := Use{ID: id, Privilege: r.privilege}
		isSystem := slices.Contains(systemSchemas, strings.ToLower(id.Schema))
		if certain && !isSystem && r.privilege != "" && !slices.Contains(uses, use) {
			uses = append(uses, use)
		}
	}
	return uses
}

// RowColumns returns the columns that a trigger names as NEW.column or OLD.column.
func (in Inventory) RowColumns(t Trigger) (columns []string) {
	for _, r := range findReferences(ddl.Words(t.Text, t.SQLMode, in.Server)) {
		isRow := strings.EqualFold(r.Name, "NEW") || strings.EqualFold(r.Name, "OLD")
		if isRow && r.Schema == "" && r.column != "" && !slices.Contains(columns, r.column) {
			columns = append(columns, r.column)
		}
	}
	return columns
}

// DeclaresText reports whether a text may have a variable whose collation is that of its schema.
func (in Inventory) DeclaresText(c Code) bool {
	declaring := false
	for _, word := range ddl.Words(c.Text, c.SQLMode, in.Server) {
		declaring = word.Is("DECLARE") || declaring && !word.Is(";", "FOR")
		if declaring && word.Is("CHAR", "VARCHAR", "TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT", "ENUM") {
			return true
		}
	}
	return false
}

func schemasOf(tables []change.TableName) (schemas []string) {
	for _, table := range tables {
		schemas = append(schemas, table.Schema)
	}
	slices.Sort(schemas)
	return slices.Compact(schemas)
}

// TablesBeside returns all tables in the schemas of some tables.
func (in Inventory) TablesBeside(tables []change.TableName) (all []change.TableName) {
	schemas := schemasOf(tables)
	for _, id := range in.ids {
		if id.Kind == Table && slices.Contains(schemas, id.Schema) {
			all = append(all, id.TableName)
		}
	}
	return all
}
