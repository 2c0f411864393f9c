package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
	"github.com/freedoor/freedoor/internal/mysql/grants"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// Trigger is a trigger, whose Text is its body. Its JSON form is stored.
type Trigger struct {
	Name  string           `json:"name"`
	Table change.TableName `json:"table"`
	// When is such as BEFORE INSERT.
	When string `json:"when"`
	// Origin is the table that a translated trigger was read from.
	Origin change.TableName `json:"origin,omitzero"`
	Code
}

// FullName returns the name within the schema, where it is unique.
func (t Trigger) FullName() change.TableName {
	return change.TableName{Schema: t.Table.Schema, Name: t.Name}
}

// Statements returns what creates the trigger. It then fires after those that its table has already.
func (t Trigger) Statements() []string {
	create := "CREATE "
	if t.Definer != "" {
		create += "DEFINER=" + grants.Account(t.Definer) + " "
	}
	create += fmt.Sprintf("TRIGGER %s %s ON %s FOR EACH ROW %s",
		change.QuoteName(t.Name), t.When, change.QuoteName(t.Table.Name), t.Text)
	return append(t.session(t.Table.Schema), create)
}

type triggerRow struct {
	change.TableName
	Trigger string `db:"trigger_name"`
	When    string `db:"fires"`
	Order   int    `db:"place"`
	Definer string `db:"definer_name"`
}

func (r triggerRow) fullName() change.TableName {
	return change.TableName{Schema: r.Schema, Name: r.Trigger}
}

func listTriggers(ctx context.Context, db *sqlx.DB, tables []change.TableName) (all []triggerRow, err error) {
	const query = "SELECT event_object_schema AS `schema`, event_object_table AS name, trigger_name AS trigger_name," +
		" CONCAT(action_timing, ' ', event_manipulation) AS fires, action_order AS place, definer AS definer_name" +
		" FROM information_schema.triggers WHERE "
	for _, condition := range lookup.TableConditions("event_object_schema", "event_object_table", tables) {
		var rows []triggerRow
		if err := db.SelectContext(ctx, &rows, query+condition); err != nil {
			return nil, fmt.Errorf("list the triggers: %w", err)
		}
		all = append(all, rows...)
	}
	slices.SortFunc(all, func(a, b triggerRow) int {
		return cmp.Or(a.Compare(b.TableName), strings.Compare(a.When, b.When), a.Order-b.Order)
	})
	return all, nil
}

// ReadTriggers returns the triggers of some tables, in the order in which they fire.
// A server hides them from a user who lacks the TRIGGER privilege.
func ReadTriggers(ctx context.Context, db *sqlx.DB, tables []change.TableName) (triggers []Trigger, err error) {
	rows, err := listTriggers(ctx, db, tables)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	server, err := catalog.ReadServer(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		code, err := readBody(ctx, db, server, row.fullName())
		if err != nil {
			return nil, fmt.Errorf("read the trigger %s: %w", row.fullName(), err)
		}
		code.Definer = row.Definer
		triggers = append(triggers, Trigger{Name: row.Trigger, Table: row.TableName, When: row.When, Code: code})
	}
	return triggers, nil
}

func readBody(ctx context.Context, db *sqlx.DB, server catalog.Server, name change.TableName) (Code, error) {
	row, err := showCreate(ctx, db, "TRIGGER", name)
	if err != nil {
		return Code{}, err
	}
	code, err := row.code("SQL Original Statement", server)
	if err != nil {
		return Code{}, err
	}
	words := wordList(ddl.Words(code.Text, code.SQLMode, server))
	for i := range words {
		if !words.at(i-2).Is("FOR") || !words.at(i-1).Is("EACH") || !words[i].Is("ROW") {
			continue
		}
		if words.at(i+1).Is("FOLLOWS", "PRECEDES") && !words.at(i+2).Is(":") {
			i += 2
		}
		code.Text = strings.TrimSpace(code.Text[words.at(i).End:])
		return code, nil
	}
	return Code{}, fmt.Errorf("%w: it has no FOR EACH ROW", ErrUnreadable)
}

// DropTriggers drops those of the triggers that exist, whatever their tables are called by now. It takes a table's last
// first, so that CreateTriggers restores their order even if this is interrupted.
func DropTriggers(ctx context.Context, db *sqlx.DB, triggers []Trigger) error {
	var scripts [][]string
	for _, ofTable := range byTable(triggers) {
		var script []string
		for _, t := range slices.Backward(ofTable) {
			script = append(script, "DROP TRIGGER IF EXISTS "+t.FullName().Quoted())
		}
		scripts = append(scripts, script)
	}
	return mysqlconn.RunScripts(ctx, db, scripts)
}

// CreateTriggers creates those of the triggers that their tables lack, in order.
func CreateTriggers(ctx context.Context, db *sqlx.DB, triggers []Trigger) error {
	triggers, err := Missing(ctx, db, triggers)
	if err != nil {
		return err
	}
	var scripts [][]string
	for _, ofTable := range byTable(triggers) {
		var script []string
		for _, t := range ofTable {
			script = append(script, t.Statements()...)
		}
		scripts = append(scripts, script)
	}
	return mysqlconn.RunScripts(ctx, db, scripts)
}

// Missing returns those of OncePerTable that a server does not have on their tables.
func Missing(ctx context.Context, db *sqlx.DB, triggers []Trigger) ([]Trigger, error) {
	var tables []change.TableName
	for _, ofTable := range byTable(triggers) {
		tables = append(tables, ofTable[0].Table)
	}
	rows, err := listTriggers(ctx, db, tables)
	present := map[change.TableName]change.TableName{}
	for _, row := range rows {
		present[row.fullName()] = row.TableName
	}
	return slices.DeleteFunc(OncePerTable(triggers), func(t Trigger) bool {
		return present[t.FullName()] == t.Table
	}), err
}

// OncePerTable keeps, for a table into which shards are merged, only the triggers of the first shard.
func OncePerTable(triggers []Trigger) (kept []Trigger) {
	for _, ofTable := range byTable(triggers) {
		seen := map[string]bool{} // shards on several servers may have one name
		for _, t := range ofTable {
			if t.Origin == ofTable[0].Origin && !seen[t.Name] {
				kept = append(kept, t)
				seen[t.Name] = true
			}
		}
	}
	return kept
}

// byTable keeps the order of the tables, and of each one's triggers.
func byTable(triggers []Trigger) (groups [][]Trigger) {
	places := map[change.TableName]int{}
	for _, t := range triggers {
		place, known := places[t.Table]
		if !known {
			place = len(groups)
			places[t.Table] = place
			groups = append(groups, nil)
		}
		groups[place] = append(groups[place], t)
	}
	return groups
}
