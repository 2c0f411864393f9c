package mysql

import (
	"regexp"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
)

// versioningParts are those of MariaDB's SHOW CREATE TABLE that make a table keep its history.
var versioningParts = regexp.MustCompile(` GENERATED ALWAYS AS ROW (START|END)| WITH(OUT)? SYSTEM VERSIONING` +
	`|,\n  PERIOD FOR SYSTEM_TIME \(.*\)|\n PARTITION BY SYSTEM_TIME(?s:.*)`)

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
