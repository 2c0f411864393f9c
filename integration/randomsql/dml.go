package randomsql

import (
	"fmt"
	"strings"
)

// write changes rows of a table.
func (g *Generator) write(t *table) {
	pickWeighted(g, []weighted[func(*table)]{
		{10, g.insert}, {1, g.insertSelect}, {8, g.update}, {3, g.delete}, {1, g.writeJoined},
	})(t)
}

func (g *Generator) insert(t *table) {
	columns := t.writable()
	if g.oneIn(5) {
		columns = some(g, columns, len(t.columns))
	}
	rows := g.list(4, func() string {
		values := make([]string, len(columns))
		for i, c := range columns {
			values[i] = g.value(c)
		}
		row := "(" + strings.Join(values, ", ") + ")"
		return row + g.maybe(8, ", "+row)
	})
	verb, tail := g.of("INSERT", "INSERT", "INSERT IGNORE", "REPLACE"), ""
	if verb == "INSERT" && g.oneIn(3) {
		tail = "ON DUPLICATE KEY UPDATE " + g.assignments(t)
	}
	g.run(DML, words(verb, "INTO", g.qualify(t.name), "("+g.referAll(columns)+") VALUES", rows, tail), t.name)
}

func (g *Generator) insertSelect(t *table) {
	from := g.table()
	columns := some(g, t.writable(), len(from.columns))
	statement := words(g.of("INSERT IGNORE", "REPLACE"), "INTO", g.qualify(t.name), "("+g.referAll(columns)+") SELECT",
		g.referAll(from.columns[:len(columns)]), "FROM", g.qualify(from.name), "LIMIT 10")
	if !g.breaksGeometry(columns, from.columns) {
		g.run(DML, statement, t.name)
	}
}

func (g *Generator) update(t *table) {
	g.run(DML, words("UPDATE", g.maybe(4, "IGNORE"), g.qualify(t.name), "SET", g.assignments(t), g.someRows(t)), t.name)
}

func (g *Generator) delete(t *table) {
	g.run(DML, words("DELETE FROM", g.qualify(t.name), g.someRows(t)), t.name)
}

// writeJoined changes two tables in one statement.
func (g *Generator) writeJoined(t *table) {
	other := g.table()
	x, y := pick(g, t.writable()), pick(g, other.writable())
	join := fmt.Sprintf("%s AS x JOIN %s AS y ON CRC32(x.%s) %% 7 = CRC32(y.%s) %% 11", g.qualify(t.name), g.qualify(other.name), g.refer(x), g.refer(y))
	statement := fmt.Sprintf("UPDATE %s SET x.%s = %s, y.%s = %s", join, g.refer(x), g.constant(x), g.refer(y), g.constant(y))
	if g.oneIn(3) {
		statement = "DELETE x, y FROM " + join
	}
	g.run(DML, statement, t.name, other.name)
}

func (g *Generator) assignments(t *table) string {
	var assignments []string
	for _, c := range some(g, t.writable(), 3) {
		assignments = append(assignments, g.refer(c)+" = "+g.changed(c))
	}
	return strings.Join(assignments, ", ")
}

func (g *Generator) someRows(t *table) string {
	c := g.refer(pick(g, t.columns))
	switch g.between(1, 12) {
	case 1:
		return ""
	case 2, 3, 4, 5:
		return fmt.Sprintf("WHERE CRC32(%s) %% 3 = %d", c, g.between(0, 2))
	default:
		return words("ORDER BY", c, g.maybe(2, "DESC"), "LIMIT", g.number(1, 3))
	}
}

func (g *Generator) transaction() {
	begin, end := "BEGIN", []string{g.of("COMMIT", "COMMIT", "COMMIT", "ROLLBACK")}
	if g.oneIn(6) {
		begin = "XA START 'x'"
		end = append([]string{"XA END 'x'"}, pick(g, [][]string{
			{"XA COMMIT 'x' ONE PHASE"}, {"XA PREPARE 'x'", "XA COMMIT 'x'"}, {"XA PREPARE 'x'", "XA ROLLBACK 'x'"},
		})...)
	}
	g.run(Other, begin)
	for range g.between(2, 8) {
		if g.oneIn(4) {
			g.run(Other, g.of("SAVEPOINT", "SAVEPOINT", "ROLLBACK TO")+" "+g.quote(g.of("s1", "s2")))
		}
		g.write(g.table())
	}
	for _, statement := range end {
		g.run(Other, statement)
	}
}
