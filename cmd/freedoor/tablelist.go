package main

import (
	"fmt"
	"strings"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/pipeline"
)

// maxListedTables of a pipeline are printed.
const maxListedTables = 10

// tableList is the tables of a pipeline that have one kind of problem.
type tableList struct {
	// one and several end a sentence about so many tables, such as "is incomplete".
	one, several string
	// count is -1 if it is not known.
	count int
	// entries has the lines of each table, which may be fewer than count.
	entries []string
	// more follows the number of those that are not printed.
	more string
}

// format is empty if there is no such table.
func (l tableList) format(p pipeline.Status) string {
	switch l.count {
	case 0:
		return ""
	case -1:
		const unknown = "\n%s: the state database does not answer, so it is not known whether a table %s\n"
		return fmt.Sprintf(unknown, p.Name, l.one)
	}
	text := fmt.Sprintf("\n%s: %s\n", p.Name, fault.Count(l.count, "table "+l.one, "tables "+l.several))
	text += strings.Join(l.entries[:min(len(l.entries), maxListedTables)], "")
	if l.count > maxListedTables {
		text += fmt.Sprintf("  and %d more%s\n", l.count-maxListedTables, l.more)
	}
	return text
}

// listedName names a table's source only if the pipeline has several.
func listedName(p pipeline.Status, source, table string) string {
	if len(p.Sources) > 1 {
		table = source + ": " + table
	}
	return printable(table)
}
