package objects

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
)

// Translator spells one server's objects for another, to which some tables move.
type Translator struct {
	from, to catalog.Server
	// tables and schemas have the new names, by the folded old ones.
	tables  map[change.TableName]change.TableName
	schemas map[string]string
}

// NewTranslator takes the new name of each table that moves. Whatever else is in a table's schema is expected in the
// schema to which the first of those tables goes.
func NewTranslator(from, to catalog.Server, names map[change.TableName]change.TableName) *Translator {
	t := &Translator{from: from, to: to, tables: map[change.TableName]change.TableName{}, schemas: map[string]string{}}
	for _, name := range slices.SortedFunc(maps.Keys(names), change.TableName.Compare) {
		old := fold(from, name)
		t.tables[old] = names[name]
		t.schemas[old.Schema] = cmp.Or(t.schemas[old.Schema], names[name].Schema)
	}
	return t
}

// Translate returns triggers as another server takes them. names is as for NewTranslator.
func Translate(
	ctx context.Context, from, to *sqlx.DB, triggers []Trigger, names map[change.TableName]change.TableName,
) (translated []Trigger, err error) {
	if len(triggers) == 0 {
		return nil, nil
	}
	source, err := catalog.ReadServer(ctx, from)
	if err != nil {
		return nil, err
	}
	target, err := catalog.ReadServer(ctx, to)
	if err != nil {
		return nil, err
	}
	translator := NewTranslator(source, target, names)
	for _, trigger := range triggers {
		translated = append(translated, translator.Trigger(trigger))
	}
	return translated, nil
}

// fold makes those names of tables equal that a server takes for one.
func fold(server catalog.Server, name change.TableName) change.TableName {
	if server.LowerCaseTableNames == 0 {
		return name
	}
	return change.TableName{Schema: strings.ToLower(name.Schema), Name: strings.ToLower(name.Name)}
}

// Moves reports whether an object is one of the tables that move.
func (t *Translator) Moves(id ID) bool {
	_, moves := t.tables[fold(t.from, id.TableName)]
	return moves && id.Kind == Table
}

// Name returns what an object is called on the other server.
func (t *Translator) Name(id ID) ID {
	folded := fold(t.from, id.TableName)
	if t.Moves(id) {
		return ID{Kind: Table, TableName: t.tables[folded]}
	}
	id.Schema = cmp.Or(t.schemas[folded.Schema], id.Schema)
	return id
}

// Trigger translates a trigger.
func (t *Translator) Trigger(trigger Trigger) Trigger {
	trigger.Origin = trigger.Table
	trigger.Table = t.Name(ID{Kind: Table, TableName: trigger.Table}).TableName
	trigger.Code = t.code(trigger.Code, trigger.Origin.Schema, trigger.Table.Schema)
	return trigger
}

// Program translates a view, a routine or an event. An event comes out disabled, or it would run on both servers.
func (t *Translator) Program(p Program) Program {
	home := p.Schema
	p.ID = t.Name(p.ID)
	p.Code = t.code(p.Code, home, p.Schema)
	if p.Kind != Event {
		return p
	}
	words := wordList(ddl.Words(p.Text, p.SQLMode, t.from))
	for i, word := range words {
		if word.Is("ENABLE") && words.at(i-1).Is("PRESERVE") {
			p.Text = p.Text[:word.Start] + "DISABLE" + p.Text[word.End:]
			break
		}
	}
	return p
}

// code takes the schema in which names are looked for, on each server.
func (t *Translator) code(c Code, home, newHome string) Code {
	words := wordList(ddl.Words(c.Text, c.SQLMode, t.from))
	edits := t.renames(words, home, newHome)
	var text strings.Builder
	done := 0
	for i := 0; i < len(words); i++ {
		e, edited := edits[i]
		if !edited && t.newlyReserved(words[i]) && !words.at(i-1).Is("@") {
			e, edited = edit{last: i, sql: change.QuoteName(words[i].Text())}, true
		}
		if edited {
			text.WriteString(c.Text[done:words[i].Start] + e.sql)
			i, done = e.last, words[e.last].End
		}
	}
	c.Text = text.String() + c.Text[done:]
	c.SQLMode = t.mode(c.SQLMode)
	c.Collation = t.collation(c.Collation)
	return c
}

// edit replaces the words from some index up to last.
type edit struct {
	last int
	sql  string
}

// renames returns the edits that give each reference its new name, by the index of its first word.
func (t *Translator) renames(words wordList, home, newHome string) map[int]edit {
	edits := map[int]edit{}
	references := findReferences(words)
	// renamed has the tables whose name may stand before a column's, and changes.
	renamed := map[string]string{}
	for _, r := range references {
		if r.Schema == "" && r.privilege == "" {
			continue
		}
		old := r.in(home)
		name := t.Name(old)
		if name.Name != old.Name {
			renamed[old.Name] = name.Name
		}
		stillRight := r.Schema != "" && name == old || r.Schema == "" && (name == r.in(newHome) || !t.Moves(old))
		if !stillRight {
			edits[r.first] = edit{last: r.last, sql: name.Quoted()}
		}
	}
	for _, r := range references {
		if r.Schema == "" && r.privilege == "" && renamed[r.Name] != "" {
			edits[r.first] = edit{last: r.last, sql: change.QuoteName(renamed[r.Name])}
		}
	}
	return edits
}

// in completes a name that has no schema.
func (r reference) in(home string) ID {
	r.Schema = cmp.Or(r.Schema, home)
	return r.ID
}
