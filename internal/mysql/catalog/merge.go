package catalog

import (
	"context"
	"regexp"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
)

// MergeEngine is the Engine of a MERGE table, and PartEngine that of its parts.
const MergeEngine, PartEngine = "mrg_myisam", "myisam"

const quotedName = change.QuotedNamePattern

var (
	unionOption = regexp.MustCompile(`\n\) .* UNION=\((.*)\)`)
	unionPart   = regexp.MustCompile(`(?:(` + quotedName + `)\.)?(` + quotedName + `)`)
)

// MergeParts returns the parts of a MERGE table. It has none for any other table, or one that the server does not show.
func MergeParts(ctx context.Context, db sqlx.QueryerContext, table change.TableName) ([]change.TableName, error) {
	shown, err := db.QueryRowxContext(ctx, "SHOW CREATE TABLE "+table.Quoted()).SliceScan() // a view has more columns
	if mysqlconn.Number(err) != 0 && !mysqlconn.Contended(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	text, _ := shown[1].([]byte)
	return partsOf(string(text), table.Schema), nil
}

func partsOf(shown, schema string) (parts []change.TableName) {
	union := unionOption.FindStringSubmatch(shown)
	if union == nil {
		return nil
	}
	unquote := func(name string) string { return strings.ReplaceAll(name[1:len(name)-1], "``", "`") }
	for _, names := range unionPart.FindAllStringSubmatch(union[1], -1) {
		part := change.TableName{Schema: schema, Name: unquote(names[2])}
		if names[1] != "" {
			part.Schema = unquote(names[1])
		}
		parts = append(parts, part)
	}
	return parts
}
