package randomsql

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// table is as much of a definition as is needed to write a likely statement.
type table struct {
	name Name
	// shown is its SHOW CREATE TABLE.
	shown   string
	columns []column
	// uniques are the columns of the primary key and of each unique index.
	uniques                                  [][]string
	indexes, foreignKeys, checks, partitions []string
	partitioned                              bool
}

type column struct {
	name string
	// dataType has its size, sign and character set.
	dataType                      string
	nullable, generated, numbered bool
	// parent and parentColumn are what a foreign key refers to.
	parent       Name
	parentColumn string
}

const quotedName = "`(?:[^`]|``)*`"

var (
	quotedNames    = regexp.MustCompile(quotedName)
	shownType      = regexp.MustCompile(`^\w+(\(('([^']|'')*'|[^)])*\))?( unsigned| zerofill| CHARACTER SET \w+| COLLATE \w+)*`)
	shownPartition = regexp.MustCompile("PARTITION `?(p\\d+)")
)

// reload reads some tables' definitions, and forgets the tables that are gone.
func (g *Generator) reload(names []Name) {
	const unknownSchema, noSuchTable = 1049, 1146
	for _, name := range names {
		if g.lost != nil {
			return
		}
		g.tables = slices.DeleteFunc(g.tables, func(t *table) bool { return t.name == name })
		var shown string
		err := g.server.DB().QueryRow("SHOW CREATE TABLE "+backquote(name.Schema)+"."+backquote(name.Table)).Scan(new(string), &shown)
		if errors.Is(err, &mysql.MySQLError{Number: noSuchTable}) || errors.Is(err, &mysql.MySQLError{Number: unknownSchema}) {
			continue
		}
		if err != nil {
			g.t.Fatalf("the source cannot show %s: %v\n%s", name, err, g.Script.About(name, len(g.Script)))
		}
		g.tables = append(g.tables, parseTable(name, shown))
	}
}

func parseTable(name Name, shown string) *table {
	t := &table{name: name, shown: shown, partitioned: strings.Contains(shown, "PARTITION BY")}
	for _, match := range shownPartition.FindAllStringSubmatch(shown, -1) {
		t.partitions = append(t.partitions, match[1])
	}
	for line := range strings.SplitSeq(shown, "\n") {
		line, inBody := strings.CutPrefix(line, "  ")
		names := namesIn(line)
		switch {
		case !inBody || len(names) == 0:
		case line[0] == '`':
			definition := line[len(backquote(names[0]))+1:]
			t.columns = append(t.columns, column{
				name: names[0], dataType: shownType.FindString(definition), nullable: !strings.Contains(definition, "NOT NULL"),
				generated: strings.Contains(definition, "GENERATED ALWAYS"), numbered: strings.Contains(definition, "AUTO_INCREMENT"),
			})
		case strings.HasPrefix(line, "PRIMARY KEY"):
			t.uniques = append(t.uniques, names)
		case strings.HasPrefix(line, "UNIQUE KEY"):
			t.uniques = append(t.uniques, names[1:])
			t.indexes = append(t.indexes, names[0])
		case strings.Contains(line, " FOREIGN KEY "):
			t.addForeignKey(line)
		case strings.HasPrefix(line, "CONSTRAINT"):
			t.checks = append(t.checks, names[0])
		default:
			t.indexes = append(t.indexes, names[0])
		}
	}
	return t
}

func (t *table) addForeignKey(line string) {
	child, parent, _ := strings.Cut(line, " REFERENCES ")
	own, referred := namesIn(child), namesIn(parent)
	t.foreignKeys = append(t.foreignKeys, own[0])
	if len(referred) == len(own) {
		referred = slices.Insert(referred, 0, t.name.Schema)
	}
	for i, name := range own[1:] {
		if c := t.column(name); c != nil {
			c.parent, c.parentColumn = Name{referred[0], referred[1]}, referred[2+i]
		}
	}
}

func namesIn(line string) (names []string) {
	for _, quoted := range quotedNames.FindAllString(line, -1) {
		names = append(names, strings.ReplaceAll(quoted[1:len(quoted)-1], "``", "`"))
	}
	return names
}

func (t *table) column(name string) *column {
	i := slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
	if i < 0 {
		return nil
	}
	return &t.columns[i]
}

func (t *table) writable() []column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return c.generated })
}

func (g *Generator) table() *table { return pick(g, g.tables) }

// tableName may be taken. There are few names, so that they are used again and again.
func (g *Generator) tableName() Name {
	schema := g.of(First, First, First, Second, Second)
	if g.oneIn(6) {
		schema = Outside
	}
	return Name{schema, g.of("t1", "t2", "t3", "t4", "t5", "order", "a b", "été", "表")}
}

// columnName is free in a table, if a few tries find one.
func (g *Generator) columnName(t *table) (name string) {
	for range 5 {
		name = g.of("a", "b", "c", "d", "e", "f", "g", "h", "K", "id")
		if g.oneIn(8) {
			name = g.of("key", "rank", "x y", "q`t", "né", "名", "1st")
		}
		if t.column(name) == nil {
			break
		}
	}
	return name
}

// refer spells a column's name, in any case.
func (g *Generator) refer(c column) string {
	if g.oneIn(12) && plainName.MatchString(c.name) {
		return strings.ToUpper(c.name)
	}
	return g.quote(c.name)
}

func (g *Generator) referAll(columns []column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = g.refer(c)
	}
	return strings.Join(names, ", ")
}
