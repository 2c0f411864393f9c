// Package objects reads what a schema has beside its tables: triggers, views, routines and events. It spells each for
// another server, on which the tables may have other names, and it drops and creates triggers.
//
// Start at [Code], and then [Translator]. references.go finds the tables and routines that a text names.
package objects

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
)

// Kind is a kind of object, as SHOW CREATE takes it.
type Kind string

// The kinds. A text that names a table may mean a view.
const (
	Table     Kind = "table"
	View      Kind = "view"
	Function  Kind = "function"
	Procedure Kind = "procedure"
	Event     Kind = "event"
)

// ID names an object.
type ID struct {
	Kind Kind
	change.TableName
}

// String is for people to read.
func (id ID) String() string { return string(id.Kind) + " " + id.TableName.String() }

// Code is a text that a server has stored, with the settings that give it its meaning. Its JSON form is stored.
type Code struct {
	// Text is in UTF-8, whatever its author's character set was.
	Text    string `json:"text"`
	SQLMode string `json:"sql_mode"`
	// Collation is that of its strings, and SchemaCollation that of its variables.
	Collation       string `json:"collation"`
	SchemaCollation string `json:"schema_collation,omitempty"`
	// Definer is user@host.
	Definer string `json:"definer"`
}

// session returns the statements after which a connection in utf8mb4 gives the text its meaning.
func (c Code) session(schema string) []string {
	return []string{
		"USE " + change.QuoteName(schema),
		"SET sql_mode = " + sqlvalue.String(c.SQLMode) + ", collation_connection = " + sqlvalue.String(c.Collation),
	}
}

// ErrUnreadable says that a server lists an object, but does not give its text.
var ErrUnreadable = errors.New("its text cannot be read")

// shown is a row of SHOW CREATE, by column. Unlike information_schema, it has the text exactly as it was written.
type shown map[string]string

func showCreate(ctx context.Context, q sqlx.QueryerContext, kind string, name change.TableName) (shown, error) {
	columns := map[string]any{}
	if err := q.QueryRowxContext(ctx, "SHOW CREATE "+kind+" "+name.Quoted()).MapScan(columns); err != nil {
		return nil, err
	}
	row := shown{}
	for column, value := range columns {
		text, _ := value.([]byte)
		row[column] = string(text)
	}
	return row, nil
}

// code takes the text from a column.
func (s shown) code(column string, server catalog.Server) (Code, error) {
	text, charset := s[column], s["character_set_client"]
	// A server prints a view anew, and labels that with its author's character set.
	if column == "Create View" && utf8.ValidString(text) {
		charset = "utf8mb4"
	}
	text, converted := ddl.ToUTF8(text, charset, s["sql_mode"], server)
	switch {
	case !converted:
		return Code{}, fmt.Errorf("%w as %s", ErrUnreadable, charset)
	case text == "":
		return Code{}, fmt.Errorf("%w by this user", ErrUnreadable)
	}
	return Code{
		Text:            text,
		SQLMode:         s["sql_mode"],
		Collation:       s["collation_connection"],
		SchemaCollation: s["Database Collation"],
	}, nil
}
