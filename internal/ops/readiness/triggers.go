package readiness

import (
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/objects"
	"github.com/freedoor/freedoor/internal/sink"
)

// checkTriggers wants every trigger to work after the switch. A server creates one without looking at what it uses,
// and then fails each write to its table. definers.go has the part about accounts.
func checkTriggers(f *facts, r *Result) {
	owners := map[change.TableName]change.TableName{}
	for _, t := range f.target.triggers {
		owners[t.FullName()] = t.Table
	}
	// models has the triggers of the first source table that goes into each table.
	models := map[change.TableName][]objects.Trigger{}
	for _, s := range f.sources {
		checkStayingTriggers(s, r)
		byTable := map[change.TableName][]objects.Trigger{}
		for _, t := range s.Triggers {
			byTable[t.Table] = append(byTable[t.Table], t)
		}
		for _, m := range s.Tables {
			own := byTable[m.Source.Name]
			var moved []objects.Trigger
			for _, t := range own {
				moved = append(moved, s.translator.Trigger(t))
			}
			into := s.translator.Name(table(m.Source.Name)).TableName
			if model, merged := models[into]; merged {
				checkShard(m, model, moved, r)
				continue
			}
			models[into] = moved
			for i, t := range moved {
				owner, taken := owners[t.FullName()]
				switch {
				case !taken:
					owners[t.FullName()] = t.Table
					checkTrigger(f, s, m, own[i], r)
				case owner != t.Table && owner != f.target.variables.Stores(m.Into):
					const cause = "the name of the trigger %s is taken on the target by one of %s"
					r.fail(fault.Textf(cause, own[i].FullName(), owner), fault.Textf("rename one of the two"))
				}
			}
		}
		checkTriggerGrants(f, s, r)
	}
}

func checkShard(m sink.Mapping, model, moved []objects.Trigger, r *Result) {
	alike := func(a, b objects.Trigger) bool { return a.When == b.When && a.Text == b.Text }
	if !slices.EqualFunc(model, moved, alike) {
		r.fail(fault.Textf("%s has other triggers than the first shard of %s", m.Source.Name, m.Into),
			fault.Textf("give all shards the same triggers, or none"))
	}
}

// checkTrigger is about one that the cutover will create.
func checkTrigger(f *facts, s *source, m sink.Mapping, t objects.Trigger, r *Result) {
	name, moved := t.FullName(), s.translator.Trigger(t)
	rewrite := fault.Textf("change the trigger on the source so that it suits the target too, or drop it")
	if m.Mode != route.Mirror || len(m.Transform.Shards) > 0 {
		r.fail(fault.Textf("the trigger %s has no one table of the same rows to move to", name), rewrite)
		return
	}
	refusal := f.target.refusal(moved.Statements())
	if refusal != "" {
		r.fail(fault.Textf("the target refuses the trigger %s: %s", name, refusal), rewrite)
	}
	for _, column := range s.inventory.RowColumns(t) {
		copied := f.target.copyOf(m)
		if copied != nil && copied.ColumnIndex(column) < 0 {
			r.fail(fault.Textf("the trigger %s uses the column %s, which %s lacks", name, column, m.Into), rewrite)
		}
	}
	for _, id := range f.lacking(s, s.usesOf(t)) {
		cure := fault.Textf("create it on the target; the list of objects has its SQL")
		if id.Kind == objects.Table {
			cure = fault.Textf("add %s to the pipeline, or change or drop the trigger", id.TableName)
		}
		const cause = "the trigger %s uses %s, which the target lacks, so writes to %s would fail there"
		r.fail(fault.Textf(cause, name, id.TableName, moved.Table), cure)
	}
	alter := f.target.alterSchema(moved.Table.Schema, t.SchemaCollation)
	if alter != "" && s.inventory.DeclaresText(t.Code) {
		r.fail(fault.Textf("the variables of the trigger %s would get another collation on the target", name),
			onServer(&f.target.server, alter))
	}
	checkDefiner(f, s, t, r)
}

// lacking returns those of the source's objects that the target will not have.
func (f *facts) lacking(s *source, uses []objects.Use) (ids []objects.ID) {
	for _, use := range uses {
		there := s.translator.Moves(use.ID) || f.target.inventory.Has(s.translator.Name(use.ID))
		if !there && !slices.Contains(ids, use.ID) {
			ids = append(ids, use.ID)
		}
	}
	return ids
}

// alterSchema returns the statement that gives a schema a collation, or "" if it has that or cannot have it.
func (t *target) alterSchema(schema, collation string) string {
	collation = catalog.CanonicalName(collation)
	if t.collations[schema] == collation || t.inventory.Server.Charsets.CharsetOf[collation] == "" {
		return ""
	}
	portable := strings.Replace(collation, "utf8mb3_", "utf8_", 1)
	return "ALTER DATABASE " + change.QuoteName(schema) + " COLLATE " + change.QuoteName(portable) + ";"
}

// checkStayingTriggers finds those on other tables that would meet the fence.
func checkStayingTriggers(s *source, r *Result) {
	for _, t := range s.Triggers {
		if s.moves(t.Table) {
			continue
		}
		reached := s.reaches(s.usesOf(t)).moving
		if len(reached) > 0 {
			const cause = "the trigger %s stays with its table, and uses %s, which moves, so writes to %s would fail"
			r.fail(fault.Textf(cause, t.FullName(), someOf(reached), t.Table),
				fault.Textf("add %s to the pipeline, or change or drop the trigger", t.Table))
		}
	}
}
