package randomsql

import (
	"regexp"
	"slices"
	"strings"
)

// This file is the statements that are not sent, because the server would then contradict its own definitions.

// breaksServer reports whether a statement is one of those. names are the tables that it uses.
func (g *Generator) breaksServer(kind Kind, statement string, names []Name) bool {
	tables := slices.DeleteFunc(slices.Clone(g.tables), func(t *table) bool { return !slices.Contains(names, t.name) })
	if g.breaksSubtraction(statement, tables) {
		return true
	}
	return kind == DDL && (g.breaksPartitions(statement, tables) || g.breaksStrings(statement, tables) ||
		g.breaksForeignKey(statement) || g.breaksParent(statement, tables) || g.mixesGeometries(statement, tables))
}

// breaksPartitions reports whether DDL may leave a table that the server cannot open. MySQL 5.5 stores a table's
// partitioning with the quotes of the session that last altered it, and parses that in the mode of its next reader.
func (g *Generator) breaksPartitions(statement string, tables []*table) bool {
	if g.modern() || !g.style.has("ANSI_QUOTES") {
		return false
	}
	return strings.Contains(statement, "PARTITION BY") || slices.ContainsFunc(tables, func(t *table) bool { return t.partitioned })
}

var subtraction = regexp.MustCompile(`AS \(\(?(` + quotedName + `|"[^"]*"|\w+) - `)

// breaksSubtraction reports whether a statement may open a table that subtracts from an unsigned column, under
// NO_UNSIGNED_SUBTRACTION. MySQL keeps the mode of whoever opens a table for all sessions. It then takes rows that
// their own mode forbids, and cannot read them once it has opened the table again.
func (g *Generator) breaksSubtraction(statement string, tables []*table) bool {
	if g.server.MariaDB() || !g.style.has("NO_UNSIGNED_SUBTRACTION") {
		return false
	}
	return slices.ContainsFunc(tables, func(t *table) bool {
		return slices.ContainsFunc(subtraction.FindAllStringSubmatch(t.shown+statement, -1), func(match []string) bool {
			c := t.column(strings.Trim(match[1], "`\""))
			return c != nil && strings.Contains(c.dataType, "unsigned")
		})
	})
}

var (
	escapedInExpression = regexp.MustCompile(`(CHECK|AS|DEFAULT) \(.*_\w+'[^']*\\`)
	redefines           = regexp.MustCompile(`ALTER|INDEX|LIKE`)
)

// breaksStrings reports whether DDL may double the backslashes in a table's expressions, as MySQL 8 does under
// NO_BACKSLASH_ESCAPES. It keeps the rows, which then break their checks and differ from their stored columns.
func (g *Generator) breaksStrings(statement string, tables []*table) bool {
	if !g.mysql(8, 0) || !g.style.has("NO_BACKSLASH_ESCAPES") || !redefines.MatchString(statement) {
		return false
	}
	return slices.ContainsFunc(tables, func(t *table) bool { return escapedInExpression.MatchString(t.shown) })
}

// breaksForeignKey reports whether DDL refers to a partitioned parent. Without foreign_key_checks, MySQL before 8
// takes that, and then refuses a child whose parent is there.
func (g *Generator) breaksForeignKey(statement string) bool {
	if g.server.MariaDB() || g.mysql(8, 0) || !strings.Contains(g.style.settings, "foreign_key_checks = 0") {
		return false
	}
	bare := strings.NewReplacer("`", "", `"`, "").Replace(statement)
	return slices.ContainsFunc(g.tables, func(t *table) bool {
		return t.partitioned && strings.Contains(bare, "REFERENCES "+t.name.String()+" (")
	})
}

// breaksParent reports whether DDL drops or changes a column of a MyISAM table that a foreign key refers to. The
// server allows that, and then lists a foreign key to a column that is gone, or has another type.
func (g *Generator) breaksParent(statement string, tables []*table) bool {
	bare := strings.NewReplacer("`", "", `"`, "").Replace(statement)
	for _, child := range g.tables {
		for _, c := range child.columns {
			isParent := func(t *table) bool { return t.name == c.parent && strings.Contains(t.shown, "ENGINE=MyISAM") }
			changes := `(?i)(DROP|MODIFY|CHANGE|RENAME) (COLUMN )?(IF EXISTS )?` + regexp.QuoteMeta(c.parentColumn) + `( |,|$)`
			if slices.ContainsFunc(tables, isParent) && regexp.MustCompile(changes).MatchString(bare) {
				return true
			}
		}
	}
	return false
}

var requiresGeometry = regexp.MustCompile(`(?i)(MODIFY|CHANGE) [^,]* (POINT|GEOMETRY) NOT NULL`)

// mixesGeometries reports whether DDL may make a geometry NOT NULL. MySQL 5.5 then gives a row that has none the
// geometry of another row, or whatever has taken its place in memory.
func (g *Generator) mixesGeometries(statement string, tables []*table) bool {
	return !g.modern() && requiresGeometry.MatchString(statement) && slices.ContainsFunc(tables, func(t *table) bool {
		return slices.ContainsFunc(t.columns, column.isOptionalGeometry)
	})
}

func (c column) isOptionalGeometry() bool { return c.family() == shapes && c.nullable }

// breaksGeometry reports whether INSERT … SELECT puts another type into a geometry that may be NULL.
// MySQL 5.5 then stores what is neither NULL nor a geometry.
func (g *Generator) breaksGeometry(into, from []column) bool {
	for i, c := range into {
		if !g.modern() && c.isOptionalGeometry() && from[i].family() != shapes {
			return true
		}
	}
	return false
}
