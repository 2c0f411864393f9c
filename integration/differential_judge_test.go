package integration

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/freedoor/freedoor/integration/randomsql"
)

// judge compares whole schemas. It reads both servers with the same settings,
// since virtual columns and the defaults of a TIMESTAMP depend on them.
type judge struct{ source, target judged }

type judged struct {
	*server
	reader session
}

type disagreement struct {
	table randomsql.Name
	text  string
	// minor says that the rows agree, and so do the names and order of the columns.
	minor bool
}

func newJudge(t testing.TB, source, target *server) judge {
	open := func(s *server) judged {
		reader := s.session()
		t.Cleanup(reader.end)
		reader.exec("SET time_zone = '+00:00', sql_mode = ''")
		return judged{s, reader}
	}
	return judge{open(source), open(target)}
}

// compare lets the target keep the copies of tables that have left the pipeline.
func (j judge) compare(schemas, left []string) (found []disagreement) {
	sameVersion := j.source.text("SELECT VERSION()") == j.target.text("SELECT VERSION()")
	want, got := j.source.definitions(schemas, sameVersion), j.target.definitions(schemas, sameVersion)
	for table := range got {
		if want[table] == nil && !slices.Contains(left, table.String()) {
			found = append(found, disagreement{table: table, text: fmt.Sprintf("only the target has %s", table)})
		}
	}
	for _, table := range slices.SortedFunc(maps.Keys(want), func(a, b randomsql.Name) int { return strings.Compare(a.String(), b.String()) }) {
		var rows string
		sameColumns := got[table] != nil && maps.Equal(columnPositions(want[table]), columnPositions(got[table]))
		if sameColumns {
			query := "SELECT " + j.source.exact(table.String()) + " FROM " + quote(table.Schema) + "." + quote(table.Table)
			rows = differingLines("the rows of "+table.String(), slices.Concat(j.source.cells(query)...), slices.Concat(j.target.cells(query)...))
		}
		if j.target.AtLeast(8, 0, 0) && !j.source.AtLeast(8, 0, 0) {
			want[table] = withoutPlainGeometryIndexes(want[table], got[table])
		}
		wanted, copied := comparableLines(want[table], got[table], !j.source.AtLeast(5, 7, 0))
		if text := differingLines("the definition of "+table.String(), wanted, copied) + rows; text != "" {
			found = append(found, disagreement{table, text, sameColumns && rows == ""})
		}
	}
	return found
}

// differingLines compares two multisets, and returns "" if they are equal.
func differingLines(what string, want, got []string) string {
	surplus := map[string]int{}
	for _, line := range want {
		surplus[line]++
	}
	for _, line := range got {
		surplus[line]--
	}
	var lines []string
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if n := surplus[line]; n > 0 {
			lines = append(lines, fmt.Sprintf("%d more in the source: %.400s", n, line))
		} else if n < 0 {
			lines = append(lines, fmt.Sprintf("%d more in the target: %.400s", -n, line))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("the sides differ in %s, in %d lines:\n%s\n", what, len(lines), strings.Join(lines[:min(len(lines), 10)], "\n"))
}

func (j judged) cells(query string) (all [][]string) {
	rows, err := j.reader.QueryContext(context.Background(), query)
	if err != nil {
		j.t.Fatalf("%.500s: %v", query, err)
	}
	defer rows.Close()
	columns, _ := rows.Columns()
	for rows.Next() {
		values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		if err := rows.Scan(targets...); err != nil {
			j.t.Fatal(err)
		}
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = map[bool]string{true: v.String, false: "NULL"}[v.Valid]
		}
		all = append(all, row)
	}
	if err := rows.Err(); err != nil {
		j.t.Fatalf("%.500s: %v", query, err)
	}
	return all
}
