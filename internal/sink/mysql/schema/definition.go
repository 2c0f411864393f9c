package schema

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/coldef"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
)

// SHOW CREATE TABLE prints a line for the name, one for each column, key and
// constraint, and then the options, always in the same spelling.
const (
	bodyStart     = " (\n  "
	lineSeparator = ",\n  "
	bodyEnd       = "\n)"

	quotedName = change.QuotedNamePattern
)

var (
	quotedNames    = regexp.MustCompile(quotedName)
	constraintLine = regexp.MustCompile(`^CONSTRAINT ` + quotedName + ` `)
	foreignKeyLine = regexp.MustCompile(
		`^(FOREIGN KEY .*? REFERENCES )(?:(` + quotedName + `)\.)?(` + quotedName + `)( .*)$`)
	uniqueLine = regexp.MustCompile(`^UNIQUE (KEY ` + quotedName + ` \()`)
	// plainIndexLine is for an index of columns that is not unique, spatial or full-text.
	plainIndexLine = regexp.MustCompile(
		`^KEY (` + quotedName + `) \((` + quotedName + `)(?:\(\d+\)| DESC|,` + quotedName + `)*\)`)
	charsetClause  = regexp.MustCompile(` CHARACTER SET \w+( COLLATE \w+)?`)
	defaultCharset = regexp.MustCompile(` DEFAULT CHARSET=\w+( COLLATE=\w+)?`)
	engineOption   = regexp.MustCompile(`ENGINE=\w+`)
	// localOptions belong to the source's files or to its engine.
	localOptions = regexp.MustCompile(` AUTO_INCREMENT=\d+| /\*!50100 TABLESPACE ` + quotedName + ` \*/` +
		`| (DATA|INDEX) DIRECTORY ?= ?'[^']*'| ROW_FORMAT=(FIXED|PAGE)| (PAGE_CHECKSUM|TRANSACTIONAL)=\d`)
	// versioningParts are those by which MariaDB makes a table keep its history.
	versioningParts = regexp.MustCompile(` GENERATED ALWAYS AS ROW (START|END)| WITH(OUT)? SYSTEM VERSIONING` +
		`|,\n  PERIOD FOR SYSTEM_TIME \(.*\)|\n PARTITION BY SYSTEM_TIME(?s:.*)`)
)

// rewrite turns a source table's SHOW CREATE TABLE into the statement for its target.
func rewrite(shown string, m sink.Mapping, router *route.Router) string {
	_, rest, _ := strings.Cut(withoutPeriod(shown), bodyStart)
	body, options, _ := strings.Cut(rest, bodyEnd)
	if m.Source.NoPrimary && !strings.Contains(body, lineSeparator+"PRIMARY KEY (") {
		body += lineSeparator + primaryKeySQL(m.Source)
	}
	var lines []string
	for line := range strings.SplitSeq(body, lineSeparator) {
		if rewritten := rewriteLine(line, m, router); rewritten != "" {
			lines = append(lines, rewritten)
		}
	}
	if m.ShardColumn != "" {
		afterColumns := slices.IndexFunc(lines, func(line string) bool { return line[0] != '`' })
		if afterColumns < 0 {
			afterColumns = len(lines)
		}
		lines = slices.Insert(lines, afterColumns, coldef.ShardSQL(m.ShardColumn))
	}
	if m.Merges { // one shard's partitions have no room for the others' rows
		options, _, _ = strings.Cut(options, "\n")
	}
	options = localOptions.ReplaceAllString(options, "")
	// Only InnoDB commits rows and position together.
	options = engineOption.ReplaceAllString(options, "ENGINE=InnoDB")
	// A collation is always named, because a character set's default differs between versions.
	options = replaceFirst(defaultCharset, options, " DEFAULT COLLATE="+coldef.PortableCollation(m.Source.Collation))
	body = strings.Join(lines, lineSeparator)
	return "CREATE TABLE IF NOT EXISTS " + m.Into.Quoted() + bodyStart + body + bodyEnd + options
}

// rewriteLine returns "" for a line that the target must do without.
func rewriteLine(line string, m sink.Mapping, router *route.Router) string {
	shardFirst := ""
	if m.ShardColumn != "" {
		shardFirst = change.QuoteName(m.ShardColumn) + ","
	}
	switch {
	case line[0] == '`':
		return rewriteColumn(withoutSequence(line), m)
	case strings.HasPrefix(line, "PRIMARY KEY ("):
		return strings.Replace(line, "(", "("+shardFirst, 1)
	case m.SharesKeys() && uniqueLine.MatchString(line): // unique only within a shard
		return strings.TrimPrefix(line, "UNIQUE ")
	case uniqueLine.MatchString(line):
		head := uniqueLine.FindString(line)
		return head + shardFirst + line[len(head):]
	}
	name := constraintLine.FindString(line)
	line = line[len(name):]
	if m.Into.Name != m.Source.Name.Name || m.Into.Schema != m.Source.Name.Schema && m.Merges {
		name = "" // it must be unique in its schema, so the server picks one
	}
	fk := foreignKeyLine.FindStringSubmatch(line)
	if fk == nil {
		return name + line
	}
	parent := change.TableName{Schema: m.Source.Name.Schema, Name: unquote(fk[3])}
	if fk[2] != "" {
		parent.Schema = unquote(fk[2])
	}
	to, copied := router.Route(parent)
	if !copied || m.Merges || to.Merges || to.ShardColumn != "" || to.Transformed() {
		return ""
	}
	return name + fk[1] + to.Into.Quoted() + fk[4]
}

func rewriteColumn(line string, m sink.Mapping) string {
	defined := func(c change.Column) bool { return strings.HasPrefix(line, change.QuoteName(c.Name)+" ") }
	i := slices.IndexFunc(m.Source.Columns, defined)
	if i < 0 {
		return line
	}
	c := m.Source.Columns[i]
	if c.Collation != "" && c.Collation != m.Source.Collation {
		line = replaceFirst(charsetClause, line, " COLLATE "+coldef.PortableCollation(c.Collation))
	}
	if m.ShardColumn != "" { // an AUTO_INCREMENT column would have to come first in a key
		line = strings.Replace(line, " NOT NULL AUTO_INCREMENT", " NOT NULL", 1)
	}
	return line
}

// withoutVersioning turns a table WITH SYSTEM VERSIONING into a plain one for its current rows.
// Columns that it declares for the rows' times become ordinary ones, which take the source's values.
func withoutVersioning(shown string, table *change.Table) string {
	if table.RowEnd == "" {
		return shown
	}
	shown = versioningParts.ReplaceAllStringFunc(shown, func(part string) string {
		if strings.HasPrefix(part, " GENERATED") {
			return " NULL"
		}
		return ""
	})
	return strings.ReplaceAll(shown, ","+change.QuoteName(table.RowEnd)+")", ")") // from each unique key
}

// bareTableSQL takes the place of SHOW CREATE TABLE. It has the columns, the primary key and any further lines.
func bareTableSQL(table *change.Table, further ...string) string {
	var lines []string
	for _, c := range table.Columns {
		lines = append(lines, coldef.SQL(c))
	}
	if !table.Keyless() {
		lines = append(lines, primaryKeySQL(table))
	}
	body := strings.Join(append(lines, further...), lineSeparator)
	return "CREATE TABLE t" + bodyStart + body + bodyEnd + " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"
}

// earlierTableSQL is bareTableSQL for a table that has changed since. now and shown are its present definition.
// A column that is still the same gets from there what a definition lacks, such as its default, digits and ZEROFILL.
func earlierTableSQL(table, now *change.Table, shown string) string {
	sql := bareTableSQL(table)
	for _, line := range bodyLines(shown) {
		names := quotedNames.FindAllString(line, -1)
		if !strings.HasPrefix(line, "`") || len(names) != 1 { // an expression may need a column that came later
			continue
		}
		i, j := table.ColumnIndex(unquote(names[0])), now.ColumnIndex(unquote(names[0]))
		if i < 0 || j < 0 || !reflect.DeepEqual(table.Columns[i], now.Columns[j]) {
			continue
		}
		c := table.Columns[i]
		if c.Collation != "" && table.Collation != now.Collation { // its line may rely on the table's default
			continue
		}
		if slices.Index(table.Key, i) != 0 {
			line = strings.Replace(line, " NOT NULL AUTO_INCREMENT", " NOT NULL", 1)
		}
		sql = strings.Replace(sql, "\n  "+coldef.SQL(c), "\n  "+line, 1)
	}
	return sql
}

// derivedTableSQL takes the place of SHOW CREATE TABLE for a table that a transform has made. shown is the source's.
func derivedTableSQL(m sink.Mapping, shown string) string {
	written := *plan.Written(m).Source
	if m.Mode == route.Audit {
		table := bareTableSQL(&written, "KEY `in_order` (`change_id`)")
		// rewriteColumn leaves AUTO_INCREMENT alone if the words are in this order.
		return strings.Replace(table, coldef.SQL(plan.AuditColumns[0]), "`change_id` bigint AUTO_INCREMENT NOT NULL", 1)
	}
	if m.Keeps() { // its columns may outlive the source's
		written.Columns = slices.Clone(written.Columns)
		for i, c := range m.Source.Columns { // InnoDB takes an FTS_DOC_ID only as NOT NULL
			written.Columns[i].Nullable = !slices.Contains(written.Key, i) && c.Name != plan.DocIDColumn
		}
	}
	indexes := keptIndexes(m.Derivation, shown)
	if m.Mode == route.History {
		indexes = append(indexes, "KEY `current` ("+keyPartsSQL(m.Source)+",`valid_to`)")
	}
	return bareTableSQL(&written, indexes...)
}

// keptIndexes returns the source's indexes whose columns keep their values. None stays
// unique, since the copy may hold rows that the source never holds at the same time.
func keptIndexes(derivation *sink.Derivation, shown string) (lines []string) {
	_, body, _ := strings.Cut(shown, bodyStart)
	for line := range strings.SplitSeq(body, lineSeparator) {
		index := plainIndexLine.FindStringSubmatch(strings.TrimPrefix(line, "UNIQUE "))
		if index == nil {
			continue
		}
		head := "KEY " + index[1]
		kept := true
		columns := quotedNames.ReplaceAllStringFunc(strings.TrimPrefix(index[0], head), func(name string) string {
			name = derivation.Kept[unquote(name)]
			kept = kept && name != ""
			return change.QuoteName(name)
		})
		if kept {
			lines = append(lines, head+columns)
		}
	}
	return lines
}

func primaryKeySQL(table *change.Table) string { return "PRIMARY KEY (" + keyPartsSQL(table) + ")" }

func keyPartsSQL(table *change.Table) string {
	var parts []string
	for _, c := range table.KeyColumns() {
		part := change.QuoteName(c.Name)
		if strings.HasSuffix(c.Type, "text") || strings.HasSuffix(c.Type, "blob") {
			part += "(255)"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}

// listSQL quotes names, and puts them in parentheses.
func listSQL(names []string) string { return "(" + namesSQL(names) + ")" }

func namesSQL(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = change.QuoteName(name)
	}
	return strings.Join(quoted, ",")
}

func replaceFirst(pattern *regexp.Regexp, text, with string) string {
	if at := pattern.FindStringIndex(text); at != nil {
		return text[:at[0]] + with + text[at[1]:]
	}
	return text
}

func unquote(name string) string { return strings.ReplaceAll(name[1:len(name)-1], "``", "`") }
