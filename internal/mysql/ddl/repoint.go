package ddl

import (
	"reflect"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
)

// Repoint lets a table's foreign keys follow the tables and columns that the
// statement renames. It returns child itself if nothing changes. It is for the
// tables on which Apply has no effect: the others are repointed already.
func (s Statement) Repoint(child *change.Table) *change.Table {
	if child == nil || len(child.ForeignKeys) == 0 {
		return child
	}
	keys := slices.Clone(child.ForeignKeys)
	for i := range keys {
		if s.alteration != nil {
			keys[i] = s.alteration.repoint(keys[i])
			keys[i].Doubtful = keys[i].Doubtful || s.mayLose(child.ForeignKeys[i])
		}
		for _, r := range s.renames {
			if keys[i].Parent == r.From {
				keys[i].Parent = r.To
			}
		}
	}
	if reflect.DeepEqual(keys, child.ForeignKeys) {
		return child
	}
	result := *child
	result.ForeignKeys = keys
	return &result
}

// mayLose reports whether an ALTER may have ended the actions of another table's foreign key. If it both copies and
// renames the parent, InnoDB in MySQL 8 keeps the old name until it loads the child again. No event says whether
// the table was copied.
func (s Statement) mayLose(key change.ForeignKey) bool {
	a, server := s.alteration, s.dialect.server
	return key.Parent == a.name && a.newName != a.name && a.mayCopy && !server.MariaDB && server.Version >= 80000
}

func (a *alteration) repoint(key change.ForeignKey) change.ForeignKey {
	if key.Parent != a.name {
		return key
	}
	clauses := slices.Concat(a.columns, a.renames)
	key.Parent, key.ParentColumns = a.newName, slices.Clone(key.ParentColumns)
	for i, name := range key.ParentColumns {
		at := slices.IndexFunc(clauses, func(c columnClause) bool { return strings.EqualFold(c.old, name) })
		if at >= 0 {
			key.ParentColumns[i] = clauses[at].spec.Name
		}
	}
	return key
}
