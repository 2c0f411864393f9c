package objects

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
)

// Program is a view, a routine or an event, whose Text is its whole CREATE statement.
type Program struct {
	ID
	Code
	// TimeZone is that of an event's schedule.
	TimeZone string
	// Uses is what Inventory.Uses finds in it.
	Uses []Use
	// Unread is why there is no text, or nil.
	Unread error
}

// Statements returns what creates the program.
func (p Program) Statements() []string {
	statements := p.session(p.Schema)
	if p.TimeZone != "" {
		statements = append(statements, "SET time_zone = "+sqlvalue.String(p.TimeZone))
	}
	return append(statements, p.Text)
}

var (
	// programKinds are in the order in which programs can be created.
	programKinds = []Kind{Function, Procedure, View, Event}
	textColumns  = map[Kind]string{
		Function: "Create Function", Procedure: "Create Procedure", View: "Create View", Event: "Create Event",
	}
)

// Surroundings is all that may depend on some tables, and all that this depends on.
type Surroundings struct {
	// Programs come after those that they use.
	Programs []Program
	// Triggers are those of the tables, and of others.
	Triggers []Trigger
	// Children are the tables that have a foreign key into the tables' schemas.
	Children []change.TableName
}

// Survey reads what is in the schemas of some tables, and what names those schemas from elsewhere.
func (in Inventory) Survey(ctx context.Context, db *sqlx.DB, tables []change.TableName) (s Surroundings, err error) {
	schemas := schemasOf(tables)
	if len(schemas) == 0 {
		return s, nil
	}
	triggered, err := selectIDs(ctx, db, "SELECT DISTINCT 'table', event_object_schema, event_object_table"+
		" FROM information_schema.triggers"+whereNear("event_object_schema", "action_statement", schemas))
	if err != nil {
		return s, err
	}
	s.Triggers, err = ReadTriggers(ctx, db, namesOf(triggered))
	if err != nil {
		return s, err
	}
	children, err := selectIDs(ctx, db, "SELECT DISTINCT 'table', table_schema, table_name"+
		" FROM information_schema.key_column_usage WHERE referenced_table_schema IN "+stringList(schemas))
	if err != nil {
		return s, err
	}
	s.Children = namesOf(children)
	ids, err := selectIDs(ctx, db,
		"SELECT 'view', table_schema, table_name FROM information_schema.views"+
			whereNear("table_schema", "view_definition", schemas),
		"SELECT LOWER(routine_type), routine_schema, routine_name FROM information_schema.routines"+
			whereNear("routine_schema", "routine_definition", schemas),
		"SELECT 'event', event_schema, event_name FROM information_schema.events"+
			whereNear("event_schema", "event_definition", schemas))
	if err != nil {
		return s, err
	}
	for _, t := range s.Triggers {
		for _, use := range in.Uses(t.Code, t.Table.Schema) {
			ids = append(ids, use.ID)
		}
	}
	slices.SortFunc(ids, func(a, b ID) int {
		return cmp.Or(slices.Index(programKinds, a.Kind)-slices.Index(programKinds, b.Kind), a.Compare(b.TableName))
	})
	reader := programReader{inventory: in, db: db, seen: map[ID]bool{}}
	for _, id := range ids {
		if err := reader.add(ctx, id); err != nil {
			return s, err
		}
	}
	s.Programs = reader.programs
	return s, nil
}

func whereNear(schemaColumn, textColumn string, schemas []string) string {
	terms := []string{schemaColumn + " IN " + stringList(schemas)}
	for _, schema := range schemas {
		terms = append(terms, "INSTR(CAST("+textColumn+" AS BINARY), "+sqlvalue.String(schema)+")")
	}
	return " WHERE " + schemaColumn + " NOT IN " + stringList(systemSchemas) +
		" AND (" + strings.Join(terms, " OR ") + ")"
}

func stringList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = sqlvalue.String(text)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}

func namesOf(ids []ID) (names []change.TableName) {
	for _, id := range ids {
		names = append(names, id.TableName)
	}
	slices.SortFunc(names, change.TableName.Compare)
	return names
}

// programReader reads each program once, and lists it after those that it uses.
type programReader struct {
	inventory Inventory
	db        *sqlx.DB
	seen      map[ID]bool
	programs  []Program
}

func (r *programReader) add(ctx context.Context, id ID) error {
	if r.seen[id] || textColumns[id.Kind] == "" || !r.inventory.Has(id) {
		return nil
	}
	r.seen[id] = true
	p, err := r.read(ctx, id)
	if errors.Is(err, ErrUnreadable) || mysqlconn.Refused(err) {
		p.Unread = err
	} else if err != nil {
		return err
	}
	p.Uses = r.inventory.Uses(p.Code, p.Schema)
	for _, use := range p.Uses {
		if err := r.add(ctx, use.ID); err != nil {
			return err
		}
	}
	r.programs = append(r.programs, p)
	return nil
}

func (r *programReader) read(ctx context.Context, id ID) (Program, error) {
	p := Program{ID: id}
	row, err := showCreate(ctx, r.db, string(id.Kind), id.TableName)
	if err != nil {
		return p, err
	}
	p.TimeZone = row["time_zone"]
	p.Code, err = row.code(textColumns[id.Kind], r.inventory.Server)
	words := wordList(ddl.Words(p.Text, p.SQLMode, r.inventory.Server))
	i := slices.IndexFunc(words, func(w ddl.Word) bool { return w.Is("DEFINER") })
	if i >= 0 {
		p.Definer = words.at(i+2).Text() + "@"
		if words.at(i + 3).Is("@") {
			p.Definer += words.at(i + 4).Text()
		}
	}
	return p, err
}

// Parser has a server parse statements, and runs none of them.
type Parser struct{ conn *sqlx.Conn }

// NewParser takes a connection from the pool until Close.
func NewParser(ctx context.Context, db *sqlx.DB) (Parser, error) {
	conn, err := db.Connx(ctx)
	return Parser{conn: conn}, err
}

// Close ends the connection.
func (p Parser) Close() { mysqlconn.Discard(p.conn) }

// Refusal takes the Statements of a trigger or a program, and returns what the server has against their text, or "".
func (p Parser) Refusal(ctx context.Context, statements []string) (string, error) {
	last := len(statements) - 1
	for _, setting := range statements[:last] {
		_, err := p.conn.ExecContext(ctx, setting)
		// The schema may be yet to come.
		if mysqlconn.Refused(err) && strings.HasPrefix(setting, "USE ") {
			return "", nil
		}
		if err != nil {
			return refusalIn(err, mysqlconn.Number(err))
		}
	}
	prepared, err := p.conn.PrepareContext(ctx, statements[last])
	if err != nil { // most servers prepare no such statement, but say so only after they have parsed it
		return refusalIn(err, gomysql.ER_PARSE_ERROR, gomysql.ER_UNKNOWN_COLLATION, gomysql.ER_UNKNOWN_CHARACTER_SET)
	}
	return "", prepared.Close()
}

func refusalIn(err error, numbers ...uint16) (string, error) {
	number := mysqlconn.Number(err)
	switch {
	case number == 0:
		return "", err
	case slices.Contains(numbers, number):
		return err.Error(), nil
	default:
		return "", nil
	}
}
