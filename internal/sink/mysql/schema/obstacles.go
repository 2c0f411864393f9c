package schema

import (
	"context"
	"regexp"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink/mysql/nearest"
)

// This file is the constraints that are in a step's way on the target, and were not in the statement's on the source.

var renamedTable = regexp.MustCompile(`^RENAME TABLE (` + quotedName + `)\.(` + quotedName + `) `)

// clearWay returns the steps after which a refused one is to be tried again, if there are any.
// They are essential, so that none is tried twice.
func (s *ddlSession) clearWay(ctx context.Context, refused step, refusal error) ([]step, error) {
	if refusal == nil || refused.Else != nil {
		return nil, nil
	}
	if from := renamedTable.FindStringSubmatch(refused.SQL); from != nil {
		table := change.TableName{Schema: unquote(from[1]), Name: unquote(from[2])}
		return s.freeCheckName(ctx, refused, table, refusal)
	}
	return s.releaseChildren(ctx, refused, refusal)
}

// freeCheckName is for a table that moves to a schema in which the name of one of its checks is taken.
func (s *ddlSession) freeCheckName(
	ctx context.Context, refused step, table change.TableName, refusal error,
) ([]step, error) {
	shown, err := showCreate(ctx, s.conn, table)
	if err != nil && !mysqlconn.Refused(err) {
		return nil, err
	}
	form := nearest.FreeCheckName(table, shown, refusal)
	if form.SQL == "" {
		return nil, nil
	}
	return []step{{SQL: form.SQL, Changes: form.Changes, Table: refused.Table, Need: essential, Watch: table}}, nil
}

// releaseChildren drops the foreign keys that refer to the copy of a table whose engine has none, such as MyISAM.
// Without foreign_key_checks a source takes those, and they do not keep it from changing the table.
// A table that only the target has keeps its foreign key, and the stream stops.
func (s *ddlSession) releaseChildren(ctx context.Context, refused step, refusal error) ([]step, error) {
	if s.adapter == nil || refused.Need != essential || !neededByChild(refusal) {
		return nil, nil
	}
	parent, known := s.adapter.tables[refused.Table]
	if !known || parent.Source.Engine == "" {
		return nil, nil
	}
	const query = "SELECT constraint_schema AS `schema`, table_name AS name, constraint_name AS foreign_key" +
		" FROM information_schema.referential_constraints" +
		" WHERE unique_constraint_schema = ? AND CAST(referenced_table_name AS BINARY) = ?"
	var children []struct {
		change.TableName
		ForeignKey string `db:"foreign_key"`
	}
	server := s.config.Target.Server()
	stored := server.Stores(parent.edit.New.Into)
	if err := s.conn.SelectContext(ctx, &children, query, stored.Schema, stored.Name); err != nil {
		return nil, err
	}
	var steps []step
	copies := s.config.Copies()
	for _, child := range children {
		isChild := func(into change.TableName) bool { return server.Stores(into) == child.TableName }
		if !slices.ContainsFunc(copies, isChild) {
			continue
		}
		name := change.QuoteName(child.ForeignKey)
		steps = append(steps, step{
			SQL:     "ALTER TABLE " + child.Quoted() + " DROP FOREIGN KEY " + name,
			Changes: []string{"foreign key " + name + " of " + child.String() + " is left out"},
			Table:   refused.Table, Need: essential, Watch: child.TableName,
		})
	}
	return steps, nil
}

// neededByChild reports whether an ALTER was refused because a foreign key refers to a column or an index.
func neededByChild(refusal error) bool {
	const cannotDropColumn, cannotChangeColumn, incompatibleColumns = 1829, 1833, 3780
	switch mysqlconn.Number(refusal) {
	case gomysql.ER_DROP_INDEX_FK, cannotDropColumn, cannotChangeColumn, incompatibleColumns:
		return true
	default:
		return false
	}
}
