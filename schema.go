// Package freedoor embeds schema.sql, the very file that a DBA runs.
package freedoor

import _ "embed"

// Schema is the text of schema.sql.
//
//go:embed schema.sql
var Schema string
