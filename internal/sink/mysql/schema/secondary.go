package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/coldef"
	"github.com/freedoor/freedoor/internal/sink/mysql/shards"
)

// secondaryClauses are the clauses of an ALTER that no row depends on: indexes, constraints, options and partitions.
type secondaryClauses struct{ drops, adds, partitions []string }

// planSecondary sorts those clauses, as the target takes them. Of a merged table's
// shards only the first by name adds any, or an index would come once for each.
func planSecondary(t *tableEdit, renamed renames, router *route.Router) (s secondaryClauses) {
	clauses := slices.Concat(t.edit.Clauses, gainedConstraints(t, renamed))
	for _, c := range slices.Concat(clauses, repointedKeys(t, router, clauses)) {
		switch c.Op {
		case ddl.DropConstraint:
			s.drops = append(s.drops, withTargetNames(c.SQL, t.edit))
		case ddl.AlterIndex:
			s.adds = append(s.adds, withTargetNames(c.SQL, t.edit))
		case ddl.Partition:
			if !t.mapping.Merges {
				s.partitions = append(s.partitions, c.SQL)
			}
		default:
			if clause := secondarySQL(c, t.edit, router); clause != "" {
				s.adds = append(s.adds, clause)
			}
		}
	}
	for _, drop := range lostConstraints(t, renamed) {
		ofAnyKind := "DROP CONSTRAINT " + drop[strings.IndexByte(drop, '`'):]
		if !slices.Contains(s.drops, drop) && !slices.Contains(s.drops, ofAnyKind) {
			s.drops = slices.Insert(s.drops, 0, drop) // a foreign key must go before its index
		}
	}
	newDefault := t.before.Collation != t.after.Collation && !hasClause(t.edit.Clauses, ddl.Convert)
	if newDefault && t.before.Collation == t.target.Collation {
		s.adds = append(s.adds, "DEFAULT COLLATE "+coldef.PortableCollation(t.after.Collation))
	}
	// A later shard makes no drops either if it has adds, since those drops only make room for the adds.
	laterShard := slices.ContainsFunc(t.others, func(other shards.Shard) bool { return other.Name < t.mapping.Shard })
	if len(s.adds) > 0 && laterShard || isCreate(t.edit) {
		return secondaryClauses{}
	}
	return s
}

var (
	namedConstraint = regexp.MustCompile(`^((?:DROP|ALTER) (?:FOREIGN KEY|CHECK|CONSTRAINT) )(` + quotedName + `)(.*)$`)
	// generatedName matches a constraint's name that the server has made of its table's.
	generatedName = regexp.MustCompile(`^(.*)(_(?:ibfk|chk)_\d+)$`)
)

// withTargetNames is for the constraints that the server has named after their table. The clause may be
// of a statement that also renames the table, or of the shadow table of an online schema change.
func withTargetNames(clause string, e sink.Edit) string {
	parts := namedConstraint.FindStringSubmatch(clause)
	if parts == nil {
		return clause
	}
	name := generatedName.FindStringSubmatch(unquote(parts[2]))
	if name == nil {
		return clause
	}
	owner := change.TableName{Schema: e.New.Source.Name.Schema, Name: name[1]}
	shadowed, _ := route.Shadowed(owner)
	isOld := e.Old != nil && (owner.Name == e.Old.Source.Name.Name || owner.Name == e.Old.Into.Name)
	if owner != e.New.Source.Name && shadowed != e.New.Source.Name && !isOld {
		return clause
	}
	return parts[1] + change.QuoteName(e.New.Into.Name+name[2]) + parts[3]
}

// secondarySQL returns a clause as the target takes it, or "".
func secondarySQL(c ddl.Clause, e sink.Edit, router *route.Router) string {
	switch c.Op {
	case ddl.AlterColumn, ddl.AddIndex, ddl.Option:
		if e.New.Merges && c.SQL == ddl.AlgorithmCopy { // it would compute the other shards' rows anew
			return ""
		}
		return c.SQL
	case ddl.AddUnique:
		if e.New.Merges { // unique only within a shard
			return strings.Replace(c.SQL, "UNIQUE ", "", 1)
		}
		return c.SQL
	case ddl.AddCheck:
		if e.New.Merges {
			return ""
		}
		return c.SQL
	case ddl.AddForeign:
		return foreignKeySQL(c, e, router)
	default:
		return ""
	}
}

// foreignKeySQL leaves only the index, by which cascades find their
// rows, if the parent has no table of its own on the target.
func foreignKeySQL(c ddl.Clause, e sink.Edit, router *route.Router) string {
	keys := e.New.Source.ForeignKeys
	made := slices.IndexFunc(keys, func(fk change.ForeignKey) bool { return sameNames(fk.Columns, c.Columns) })
	// The clause may be a shadow table's, whose parent the swap has renamed.
	sameParent := func(fk change.ForeignKey) bool { return fk.Parent == c.Parent && sameNames(fk.Columns, c.Columns) }
	if made >= 0 && !slices.ContainsFunc(keys, sameParent) {
		c.Parent = keys[made].Parent
	}
	parent, copied := router.Route(c.Parent)
	if made >= 0 && copied && isMirror(parent) && !e.New.Merges {
		if !strings.HasPrefix(c.Tail, "(") { // MySQL 9 takes the parent's key, but only if it checks foreign keys
			c.Tail = listSQL(keys[made].ParentColumns) + " " + c.Tail
		}
		return c.SQL + parent.Into.Quoted() + " " + c.Tail
	}
	if slices.ContainsFunc(e.Clauses, func(other ddl.Clause) bool { return addsIndexOn(other, c.Columns) }) {
		return ""
	}
	return "ADD KEY " + listSQL(c.Columns)
}

// isMirror reports whether a table's copy has its rows as they are, and no others.
func isMirror(to route.Route) bool {
	return !to.Merges && to.ShardColumn == "" && !to.DisjointKeys && !to.Transformed()
}

// addsIndexOn reports whether a clause adds an index that begins with these columns.
func addsIndexOn(c ddl.Clause, columns []string) bool {
	if c.Op != ddl.AddIndex && c.Op != ddl.AddUnique && c.Op != ddl.AddPrimary {
		return false
	}
	bare := strings.NewReplacer("`", "", " ", "", ")", ",").Replace(c.SQL)
	_, parts, _ := strings.Cut(bare, "(")
	return strings.HasPrefix(parts, strings.Join(columns, ",")+",")
}

func sameNames(a, b []string) bool { return slices.EqualFunc(a, b, strings.EqualFold) }
