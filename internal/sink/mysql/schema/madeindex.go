package schema

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
	"github.com/freedoor/freedoor/internal/mysql/multiset"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
)

// This file is the index that a server makes for a foreign key. The server drops it unasked once another index begins
// with its columns, even if the foreign key is long gone. No catalog tells such an index from others, so it may be
// of that kind on one side only.

// columnIndex is an index that has only columns.
type columnIndex struct {
	// name is empty if the server is to choose one.
	name, definition string
	// columns are in lower case.
	columns []string
	unique  bool
}

var columnIndexSQL = regexp.MustCompile(
	`^(?:ADD )?(UNIQUE )?KEY (?:(` + quotedName + `) )?\(((?:` + quotedName + `(?:\(\d+\))?(?i: ASC| DESC)?,? ?)+)\)`)

// columnIndexes picks them from the clauses of an ALTER, or from the lines of a SHOW CREATE TABLE.
func columnIndexes(definitions ...string) (indexes []columnIndex) {
	for _, definition := range definitions {
		parts := columnIndexSQL.FindStringSubmatch(definition)
		if parts == nil {
			continue
		}
		index := columnIndex{definition: definition, unique: parts[1] != ""}
		if parts[2] != "" {
			index.name = unquote(parts[2])
		}
		for _, name := range quotedNames.FindAllString(parts[3], -1) {
			index.columns = append(index.columns, strings.ToLower(unquote(name)))
		}
		indexes = append(indexes, index)
	}
	return indexes
}

// givesWayTo reports whether a server would drop the index for another, if it had made it.
func (x columnIndex) givesWayTo(other columnIndex) bool {
	return !x.unique && len(x.columns) <= len(other.columns) && slices.Equal(x.columns, other.columns[:len(x.columns)])
}

// keepingIndexes returns a step's statement. If that adds a row index, it restates the indexes that could give way
// to it, since the source keeps them.
func (s *ddlSession) keepingIndexes(ctx context.Context, next step) (string, error) {
	at := strings.Index(next.SQL, "ADD KEY "+change.QuoteName(multiset.IndexName))
	if at < 0 || next.Watch.Name == "" {
		return next.SQL, nil
	}
	shown, err := showCreate(ctx, s.conn, next.Watch)
	if err != nil && !mysqlconn.Refused(err) {
		return "", err
	}
	statement, rowIndex := next.SQL, columnIndexes(next.SQL[at:])
	for _, have := range columnIndexes(bodyLines(shown)...) {
		if have.name != multiset.IndexName && slices.ContainsFunc(rowIndex, have.givesWayTo) {
			statement += ", DROP KEY " + change.QuoteName(have.name) + ", ADD " + have.definition
		}
	}
	return statement, nil
}

// freeIndexNames has an edit's new indexes replace those of the target whose names they have taken on the source.
// shown is the target's SHOW CREATE TABLE.
func (a *Alterer) freeIndexNames(ctx context.Context, e *sink.Edit, shown string) error {
	if e.Old == nil || e.New.Merges || e.New.Derivation != nil {
		return nil
	}
	present := columnIndexes(bodyLines(shown)...)
	e.Clauses = slices.Clone(e.Clauses)
	for i, c := range e.Clauses {
		added := columnIndexes(c.SQL)
		if len(added) == 0 {
			continue
		}
		at := slices.IndexFunc(present, added[0].contendsWith)
		if at < 0 || endsIndex(e.Clauses, present[at].name) {
			continue
		}
		replaced, err := a.replacedOnSource(ctx, e.New.Source.Name, added[0], present)
		if err != nil {
			return err
		}
		if replaced {
			e.Clauses[i].SQL = "DROP KEY " + change.QuoteName(present[at].name) + ", " + c.SQL
			present = slices.Delete(present, at, at+1)
		}
	}
	return nil
}

// contendsWith reports whether a new index gets the name of an old one only if that gives way to it.
func (x columnIndex) contendsWith(old columnIndex) bool {
	name := x.name
	if name == "" {
		name = x.columns[0]
	}
	return strings.EqualFold(name, old.name) && old.givesWayTo(x)
}

// endsIndex reports whether a clause drops or renames an index.
func endsIndex(clauses []ddl.Clause, name string) bool {
	return slices.ContainsFunc(clauses, func(c ddl.Clause) bool {
		names := strings.Contains(strings.ToLower(c.SQL), strings.ToLower(change.QuoteName(name)))
		return names && (c.Op == ddl.DropConstraint || c.Op == ddl.AlterIndex)
	})
}

// replacedOnSource reports whether the source's present table shows that a new index has replaced the one that it
// contends with. present are the target's indexes.
func (a *Alterer) replacedOnSource(
	ctx context.Context, table change.TableName, added columnIndex, present []columnIndex,
) (bool, error) {
	shown, err := showCreate(ctx, a.config.Source(), table)
	if err != nil && !mysqlconn.Refused(err) {
		return false, err
	}
	differs := func(x columnIndex) bool { return x.unique != added.unique || !slices.Equal(x.columns, added.columns) }
	alike := slices.DeleteFunc(columnIndexes(bodyLines(shown)...), differs)
	old := present[slices.IndexFunc(present, added.contendsWith)]
	hasName := func(x columnIndex) bool { return strings.EqualFold(x.name, old.name) }
	others := slices.DeleteFunc(slices.Clone(present), func(x columnIndex) bool { return differs(x) || hasName(x) })
	return slices.ContainsFunc(alike, hasName) && len(alike) <= len(others)+1, nil
}
