package readiness

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
)

// listForeignKeys finds the keys that a copy lacks, and those of tables that stay to tables that move.
func listForeignKeys(f *facts, s *source) (list []Object) {
	copies := map[change.TableName]change.TableName{}
	for _, m := range s.Tables {
		copies[m.Source.Name] = m.Into
	}
	for _, m := range s.Tables {
		for _, key := range m.Source.ForeignKeys {
			there := key
			there.Parent = s.translator.Name(table(key.Parent)).TableName
			if into, copied := copies[key.Parent]; copied {
				there.Parent = into
			}
			copied := f.target.copyOf(m)
			if copied != nil && !slices.ContainsFunc(copied.ForeignKeys, there.Like) {
				list = append(list, describeLostKey(f, s, m, key, there))
			}
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(s.children), change.TableName.Compare) {
		for _, key := range s.children[name].ForeignKeys {
			if !s.moves(key.Parent) {
				continue
			}
			o := keyObject(name, key)
			o.SourceSQL = dropKeySQL(name, key)
			const note = "its table stays, and its parent %s moves. It would follow the fenced table, " +
				"and refuse rows whose parent is not there. Drop it before the switch"
			list = append(list, o.as(ToDecide, fault.Textf(note, key.Parent)))
		}
	}
	return list
}

func describeLostKey(f *facts, s *source, m sink.Mapping, key, there change.ForeignKey) Object {
	o := keyObject(m.Source.Name, key)
	o.SQL = addKeySQL(m.Into, there)
	if s.moves(key.Parent) {
		const note = "the copy lacks it, by a rule or since the target refused it. Add it if it can hold there"
		return o.as(ToDecide, fault.Textf(note))
	}
	o.SourceSQL = dropKeySQL(m.Source.Name, key)
	if f.target.inventory.Has(table(there.Parent)) {
		const note = "its parent %s stays. Add it only if %s on the target has the same rows. " +
			"Drop it on the source before the switch, or it goes on acting on the fenced table"
		return o.as(ToDecide, fault.Textf(note, key.Parent, there.Parent))
	}
	const note = "its parent %s stays, so the application must keep this rule itself, or the parent must move too. " +
		"Drop it on the source before the switch, or it goes on acting on the fenced table"
	return o.as(ToDecide, fault.Textf(note, key.Parent))
}

func keyObject(child change.TableName, key change.ForeignKey) Object {
	return Object{Kind: "foreign_key", Name: child.String() + "." + key.Name}
}

func dropKeySQL(child change.TableName, key change.ForeignKey) string {
	return "ALTER TABLE " + child.Quoted() + " DROP FOREIGN KEY " + change.QuoteName(key.Name) + ";"
}

func addKeySQL(child change.TableName, key change.ForeignKey) string {
	sql := fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s)", child.Quoted(),
		change.QuoteName(key.Name), nameList(key.Columns), key.Parent.Quoted(), nameList(key.ParentColumns))
	if key.OnDelete != "" {
		sql += " ON DELETE " + strings.ToUpper(string(key.OnDelete))
	}
	if key.OnUpdate != "" {
		sql += " ON UPDATE " + strings.ToUpper(string(key.OnUpdate))
	}
	return sql + ";"
}

func nameList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = change.QuoteName(name)
	}
	return strings.Join(quoted, ", ")
}
