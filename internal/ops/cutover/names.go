package cutover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
)

// maxNamed is how many tables an error names.
const maxNamed = 5

// oldNames returns the application's names of the tables on a server that it leaves.
func oldNames(old journal.Old) (tables []change.TableName) {
	for _, m := range old.Moves {
		tables = append(tables, m.From)
	}
	return tables
}

// newNames returns the application's names of the tables on the new side.
func newNames(planned journal.Switch) (tables []change.TableName) {
	for _, old := range planned.From {
		for _, m := range old.Moves {
			tables = append(tables, m.To)
		}
	}
	slices.SortFunc(tables, change.TableName.Compare)
	return slices.Compact(tables)
}

// beforeOpening returns the name that a table of the new side has until the switch.
func beforeOpening(planned journal.Switch, table change.TableName) change.TableName {
	if planned.To.Fenced {
		return route.Fenced(table)
	}
	return table
}

func fencedNames(tables []change.TableName) []change.TableName {
	fenced := make([]change.TableName, len(tables))
	for i, table := range tables {
		fenced[i] = route.Fenced(table)
	}
	return fenced
}

func joinQuoted(tables []change.TableName, separator string) string {
	quoted := make([]string, len(tables))
	for i, table := range tables {
		quoted[i] = table.Quoted()
	}
	return strings.Join(quoted, separator)
}

// nameSome lists the first few of some tables, and counts the rest.
func nameSome(tables []change.TableName) string {
	var names []string
	for _, table := range slices.SortedFunc(slices.Values(tables), change.TableName.Compare) {
		names = append(names, table.String())
	}
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}
