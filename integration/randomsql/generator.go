// Package randomsql runs random DDL and DML on a server, under random session settings. It keeps no model of what
// its statements do: it reads the definitions back, and the server decides what is valid.
//
// A seed fixes every statement for one version of a server. Start at [Generator.Run].
package randomsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// The statements use these schemas. Outside is for tables that are not to be copied.
const (
	First   = "one"
	Second  = "two"
	Outside = "away"
)

// Server is the server that the statements run on.
type Server interface {
	DB() *sql.DB
	MariaDB() bool
	AtLeast(major, minor, patch int) bool
}

// Generator makes statements and runs them in one session.
type Generator struct {
	// Script has all that was run.
	Script Script

	t      testing.TB
	server Server
	conn   *sql.Conn
	random *rand.Rand
	style  style
	tables []*table
	// counted are the accepted statements of DDL, and those of DML that changed a row.
	counted int
	// lost is why the connection has ended.
	lost error
}

// New creates the schemas, which must not exist.
func New(t testing.TB, server Server, seed uint64) *Generator {
	conn, err := server.DB().Conn(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }) // its settings must end with it
	g := &Generator{t: t, server: server, conn: conn, random: rand.New(rand.NewPCG(seed, 0))}
	for _, schema := range []string{First, Second, Outside} {
		g.createSchema(schema)
	}
	g.changeSettings()
	return g
}

// Run goes on until the server has accepted at least that many statements in all, and leaves no transaction open.
// Settings, the control of transactions, and DML that changes no row do not count.
// It fails only if the server goes away, as servers crash on some statements.
func (g *Generator) Run(total int) error {
	for g.counted < total && g.lost == nil {
		if g.oneIn(15) {
			g.changeSettings()
		}
		switch {
		case len(g.tables) < 4:
			g.createTable()
		case g.oneIn(4):
			g.define()
		case g.oneIn(8):
			g.transaction()
		default:
			g.write(g.table())
		}
	}
	return g.lost
}

// run reports whether the server accepted a statement. It is not sent if the client's character set cannot spell it.
func (g *Generator) run(kind Kind, statement string, tables ...Name) bool {
	encoded, ok := g.style.client.encode(statement)
	if !ok || g.lost != nil || g.breaksServer(kind, statement, tables) {
		return false
	}
	tables = slices.Clone(tables)
	for i := range tables {
		tables[i].Table = g.style.client.received(tables[i].Table)
	}
	entry := Statement{Kind: kind, SQL: statement, Tables: tables, Settings: g.style.settings}
	result, err := g.conn.ExecContext(context.Background(), encoded)
	if refusal := new(mysql.MySQLError); errors.As(err, &refusal) {
		entry.Refusal = refusal.Error()
	} else if err != nil {
		g.lost = fmt.Errorf("%s: %w", statement, err)
		return false
	}
	if err == nil {
		entry.Rows, _ = result.RowsAffected()
	}
	if entry.Counts() {
		g.counted++
	}
	g.Script = append(g.Script, entry)
	if kind == DDL && err == nil {
		g.reload(tables)
	}
	return err == nil
}

// mysql reports whether the server is MySQL of at least that version.
func (g *Generator) mysql(major, minor int) bool {
	return !g.server.MariaDB() && g.server.AtLeast(major, minor, 0)
}

// modern reports whether the server has JSON, generated columns and fractions of a second.
func (g *Generator) modern() bool { return g.server.AtLeast(5, 7, 0) }

func (g *Generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

func (g *Generator) between(low, high int) int { return low + g.random.IntN(high-low+1) }

func (g *Generator) of(choices ...string) string { return pick(g, choices) }

// maybe returns one of the choices once in n times, and otherwise nothing.
func (g *Generator) maybe(n int, choices ...string) string {
	if !g.oneIn(n) {
		return ""
	}
	return g.of(choices...)
}

// list makes from one to most items, and separates them by commas.
func (g *Generator) list(most int, item func() string) string {
	items := make([]string, g.between(1, most))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, ", ")
}

// pick returns the zero value if there is no choice. The server then refuses the statement.
func pick[T any](g *Generator, choices []T) (choice T) {
	if len(choices) == 0 {
		return choice
	}
	return choices[g.random.IntN(len(choices))]
}

// some returns from one to most different choices.
func some[T any](g *Generator, choices []T, most int) []T {
	choices = slices.Clone(choices)
	g.random.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	return choices[:min(len(choices), g.between(1, most))]
}

// weighted is a choice that is as likely as its weight says.
type weighted[T any] struct {
	weight int
	choice T
}

func pickWeighted[T any](g *Generator, choices []weighted[T]) T {
	var all []T
	for _, c := range choices {
		all = append(all, slices.Repeat([]T{c.choice}, c.weight)...)
	}
	return pick(g, all)
}

// words joins the parts that are not empty.
func words(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

func (g *Generator) number(low, high int) string { return fmt.Sprint(g.between(low, high)) }
