package ddl

import "errors"

// Parse classifies a statement. So far it knows only BEGIN and COMMIT.
func Parse(sql string, _ Session, _ Server) Statement {
	switch sql {
	case "BEGIN":
		return Statement{Kind: Begin}
	case "COMMIT":
		return Statement{Kind: Commit}
	}
	return Statement{}
}

// Apply works out what the statement does to table definitions, in order.
func (s Statement) Apply(Definitions) []Effect {
	var effects []Effect
	for _, name := range s.Tables {
		effects = append(effects, Effect{Name: name, Err: errors.ErrUnsupported})
	}
	return effects
}

// SchemaCollation returns the default collation of s.Schema after a
// CreateSchema or AlterSchema, or "" if it is unknown.
func (s Statement) SchemaCollation(Definitions) string { return "" }
