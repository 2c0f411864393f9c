package integration

import (
	"regexp"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/integration/randomsql"
)

// fact is one line of a table's definition: its kind, the name of its subject, and its values.
type fact []string

func (f fact) kind() string { return f[0] }

func (f fact) subject() string { return f[1] }

func (f fact) aboutRowHash() bool { return strings.HasPrefix(f.subject(), "freedoor_hash_") }

func columnPositions(definition []fact) map[string]string {
	positions := map[string]string{}
	for _, f := range definition {
		if f.kind() == "column" && !f.aboutRowHash() {
			positions[f.subject()] = f[5]
		}
	}
	return positions
}

// definitions describes each table. Engines and storage options are not copied, so they are left out.
func (j judged) definitions(schemas []string, sameVersion bool) map[randomsql.Name][]fact {
	tables := map[randomsql.Name][]fact{}
	for _, query := range j.definitionQueries(schemas, sameVersion) {
		for _, row := range j.cells("SELECT table_schema, table_name, " + query) {
			table := randomsql.Name{Schema: row[0], Table: row[1]}
			if strings.HasPrefix(table.Table, "_") { // of an online schema change, and so not copied
				continue
			}
			facts := []fact{row[2:]}
			if facts[0].kind() == "column" {
				facts = j.splitColumn(table, facts[0], sameVersion)
			}
			for _, f := range facts {
				tables[table] = append(tables[table], f.respelled(sameVersion))
			}
		}
	}
	return tables
}

func (j judged) definitionQueries(schemas []string, sameVersion bool) []string {
	in := " IN ('" + strings.Join(schemas, "', '") + "')"
	where := " WHERE table_schema" + in
	withTableSchema := func(view string) string {
		return "(SELECT v.*, constraint_schema AS table_schema FROM information_schema." + view + " v WHERE constraint_schema" + in + ") v"
	}
	generation, ofIndex := "''", ""
	if sameVersion && j.AtLeast(5, 7, 0) {
		generation, ofIndex = "generation_expression", ", collation"
	}
	if sameVersion && j.AtLeast(8, 0, 13) {
		ofIndex += map[bool]string{false: ", is_visible, LOWER(expression)", true: ", ignored"}[j.MariaDB()]
	}
	queries := []string{
		"'table', '', table_collation, table_comment FROM information_schema.tables" + where,
		"'column', column_name, column_default, extra, " + generation + ", column_type, ordinal_position, is_nullable, NULLIF(collation_name, 'binary'), column_comment FROM information_schema.columns" + where,
		"'index', index_name, seq_in_index, LOWER(column_name), non_unique, sub_part, index_type, index_comment" + ofIndex + " FROM information_schema.statistics" + where,
		"'partition', partition_name, partition_method, partition_description FROM information_schema.partitions" + where + " AND partition_name IS NOT NULL",
		"'foreign key', constraint_name, LOWER(column_name), referenced_table_schema, referenced_table_name, LOWER(referenced_column_name) FROM information_schema.key_column_usage" + where +
			" AND referenced_table_schema" + in + " AND referenced_table_name NOT LIKE '\\_%'",
		"'actions', constraint_name, update_rule, delete_rule FROM " + withTableSchema("referential_constraints") + " WHERE unique_constraint_schema" + in + " AND referenced_table_name NOT LIKE '\\_%'",
	}
	switch {
	case sameVersion && j.MariaDB():
		queries = append(queries, "'check', IF(level = 'Column', '', constraint_name), check_clause FROM "+withTableSchema("check_constraints"))
	case j.AtLeast(8, 0, 16):
		queries = append(queries, "'check', constraint_name, check_clause, enforced FROM information_schema.table_constraints JOIN information_schema.check_constraints USING (constraint_schema, constraint_name)"+where)
	}
	return queries
}

const expressionDefault = "DEFAULT_GENERATED"

// splitColumn makes facts of their own of a column's default and its expression.
func (j judged) splitColumn(table randomsql.Name, column fact, sameVersion bool) []fact {
	name, value, extra, generation, dataType := column[1], column[2], column[3], column[4], column[5]
	isExpression := strings.Contains(extra, expressionDefault)
	switch {
	case isExpression && value == "NULL":
		value = expressionDefault
	case isExpression || j.MariaDB() && !strings.HasPrefix(value, "'"):
		value = plainExpression(value)
	case !sameVersion && strings.HasPrefix(dataType, "char"): // MySQL 8 may list it padded
		value = strings.TrimRight(value, " ")
	case strings.HasPrefix(dataType, "datetime") && value != "NULL":
		value = strings.ToLower(value)
	case !sameVersion && strings.Contains(dataType, "binary(") && value != "NULL": // an old catalog garbles bytes
		value = "some bytes"
	case strings.HasPrefix(dataType, "timestamp") && value != "NULL": // MySQL 8 lists it in the zone of the session that set it
		shown := j.cells("SHOW CREATE TABLE " + quote(table.Schema) + "." + quote(table.Table))[0][1]
		_, line, _ := strings.Cut(shown, "\n  "+quote(name)+" ")
		value = strings.ToLower(shownDefault.FindStringSubmatch(line)[1])
	}
	extra = strings.TrimSpace(strings.Replace(extra, expressionDefault, "", 1))
	return []fact{append(fact{"column", name, extra, plainExpression(generation)}, column[5:]...), {"default", name, value}}
}

var (
	shownDefault = regexp.MustCompile(`DEFAULT ('[^']*'|[\w()]+)`)
	introducer   = regexp.MustCompile(`_(utf8\w*|latin1|gbk|sjis|ascii) ?'`)
	foreignText  = regexp.MustCompile(`(?s)'.*[^ -~].*'`)
)

// plainExpression drops what the catalog keeps of the client: the case of names, the character set of strings, and
// the bytes of those that are not ASCII. It drops backslashes too, which MySQL adds whenever it rebuilds the table.
func plainExpression(expression string) string {
	expression = strings.ToLower(strings.ReplaceAll(expression, `\`, ""))
	return foreignText.ReplaceAllString(introducer.ReplaceAllString(expression, "'"), "'…'")
}

var (
	// unprinted is what only some versions print.
	unprinted = regexp.MustCompile(`(int|year|on update CURRENT_TIMESTAMP)\(\d+\)|(utf8)mb3`)
	// standInSuffix ends the name of a check whose own is taken on the target.
	standInSuffix = regexp.MustCompile(`_freedoor\d+$`)
)

const foreignKeyIndex = "(of a foreign key)"

func (f fact) respelled(sameVersion bool) fact {
	if f.kind() == "foreign key" || f.kind() == "actions" { // a copy may know it by another name
		f[1] = ""
	}
	if f.kind() == "check" {
		f[1], f[2] = standInSuffix.ReplaceAllString(f[1], ""), plainExpression(f[2])
	}
	if f.kind() == "index" && randomsql.ForeignKeyIndex.MatchString(f.subject()) {
		f[1] = foreignKeyIndex
	}
	for i, value := range f {
		f[i] = strings.ReplaceAll(value, "NO ACTION", "RESTRICT")
		if !sameVersion {
			f[i] = unprinted.ReplaceAllString(f[i], "$1$2")
		}
	}
	return f
}

// comparableLines spells out a table's definitions, but for where a copy is meant to differ, or cannot know better.
func comparableLines(source, target []fact, oldSource bool) (want, got []string) {
	about := func(kind, subject string) func(fact) bool {
		return func(f fact) bool { return f.kind() == kind && f.subject() == subject }
	}
	// InnoDB needs an index that begins with the AUTO_INCREMENT column, and MyISAM does not.
	exempt := []func(fact) bool{about("index", "freedoor_auto")}
	if !slices.ContainsFunc(source, about("index", "PRIMARY")) { // the copy makes a unique key its primary key, or has a row index
		exempt = append(exempt, about("index", "PRIMARY"), about("index", "freedoor_row"), fact.aboutRowHash)
	}
	for _, f := range source {
		// CREATE TABLE … SELECT loses a default that is an expression, and yet may log it.
		if f.kind() == "default" && f[2] == expressionDefault {
			exempt = append(exempt, about("default", f.subject()))
		}
		if f.kind() != "column" || f[6] != "NO" { // the rest is about columns that are NOT NULL
			continue
		}
		// Without explicit_defaults_for_timestamp, any ALTER may give a TIMESTAMP an ON UPDATE and no default.
		if strings.HasPrefix(f[4], "timestamp") && strings.HasPrefix(f[2], "on update") && lacksDefault(source, f.subject()) {
			exempt = append(exempt, about("column", f.subject()), about("default", f.subject()))
		}
		if oldSource && lacksDefault(target, f.subject()) { // MySQL 5.5 gives the columns of a primary key a default
			exempt = append(exempt, about("default", f.subject()))
		}
	}
	lines := func(facts []fact) (lines []string) {
		for _, f := range facts {
			if !slices.ContainsFunc(exempt, func(is func(fact) bool) bool { return is(f) }) {
				lines = append(lines, strings.Join(f, " | "))
			}
		}
		return lines
	}
	want = lines(source)
	// A server drops the index that it made for a foreign key once another serves. Its catalog does not
	// tell such an index from others, so a copy that was made from the catalog keeps it.
	spare := slices.Clone(want)
	for _, line := range lines(target) {
		if i := slices.Index(spare, line); i >= 0 {
			spare = slices.Delete(spare, i, i+1)
		} else if values := strings.Split(line, " | "); values[1] == foreignKeyIndex && values[4] == "1" { // not unique
			continue
		}
		got = append(got, line)
	}
	return want, got
}

var geometryType = regexp.MustCompile(`^(geom|point|linestring|polygon|multi)`)

// withoutPlainGeometryIndexes leaves out the indexes that MySQL 8 cannot have, if the target lacks them.
func withoutPlainGeometryIndexes(source, target []fact) []fact {
	geometries, impossible := map[string]bool{}, map[string]bool{}
	for _, f := range source {
		if f.kind() == "column" && geometryType.MatchString(f[4]) {
			geometries[strings.ToLower(f.subject())] = true
		}
	}
	for _, f := range source {
		if f.kind() == "index" && geometries[f[3]] && f[6] != "SPATIAL" {
			impossible[f.subject()] = !slices.ContainsFunc(target, func(copied fact) bool { return slices.Equal(copied[:2], f[:2]) })
		}
	}
	return slices.DeleteFunc(slices.Clone(source), func(f fact) bool { return f.kind() == "index" && impossible[f.subject()] })
}

func lacksDefault(definition []fact, column string) bool {
	return slices.ContainsFunc(definition, func(f fact) bool {
		return f.kind() == "default" && f.subject() == column && (f[2] == "NULL" || f[2] == expressionDefault)
	})
}
