package readiness

import (
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/objects"
)

// Object is something beside the tables that an application may need on the target.
type Object struct {
	Kind      string            `json:"kind" enum:"schema,account,function,procedure,view,event,trigger,foreign_key,grants,adaptation"`
	Source    string            `json:"source"`
	Name      string            `json:"name" doc:"On the source."`
	State     ObjectState       `json:"state" enum:"to_create,automatic,present,to_decide"`
	Note      fault.Translation `json:"note"`
	SQL       string            `json:"sql,omitempty" doc:"For the mysql client on the target, in utf8mb4."`
	SourceSQL string            `json:"source_sql,omitempty" doc:"What to run on the source, when the note says."`
}

// ObjectState says who must act.
type ObjectState string

// The states.
const (
	// ToCreate has SQL that can run now.
	ToCreate ObjectState = "to_create"
	// Automatic is created by the cutover.
	Automatic ObjectState = "automatic"
	Present   ObjectState = "present"
	// ToDecide cannot be had on the target as it is.
	ToDecide ObjectState = "to_decide"
)

func (o Object) as(state ObjectState, note fault.Text) Object {
	o.State, o.Note = state, note.Translation()
	return o
}

func (o Object) present() Object { return o.as(Present, fault.Textf("the target has it")) }

// checkObjects only warns, since an application may need none of them.
func checkObjects(f *facts, r *Result) {
	names := map[ObjectState][]string{}
	for _, o := range f.objects {
		if !slices.Contains(names[o.State], o.Name) {
			names[o.State] = append(names[o.State], o.Name)
		}
	}
	if len(names[ToCreate]) > 0 {
		r.warn(fault.Textf("the target lacks %s", someOf(names[ToCreate])),
			fault.Textf("review the SQL that %s prints, and run it on the target", f.command("cutover --check --sql")))
	}
	if len(names[ToDecide]) > 0 {
		r.warn(fault.Textf("these will not work as they do now: %s", someOf(names[ToDecide])),
			fault.Textf("read their notes in the list of objects"))
	}
	for _, s := range f.sources {
		hidden := func(schema string) bool { return s.lacks(schema, "SHOW VIEW", "EVENT") != "" }
		if !s.grants.HasGlobal("SELECT") || slices.ContainsFunc(s.schemas(), hidden) {
			r.warn(fault.Textf("on %s, the user may not see all views, routines, events and accounts", s.title),
				s.grantGlobal("SELECT, SHOW VIEW, EVENT, TRIGGER"))
		}
	}
}

// listObjects puts first what others need: a definer before its routines, and a view before those that use it.
func listObjects(f *facts) (list []Object) {
	listers := []func(*facts, *source) []Object{
		listSchemas, listAccounts, listGrants, listPrograms, listTriggers, listForeignKeys, listAdaptations,
	}
	listed := map[string]bool{} // shards have the same objects
	for _, lister := range listers {
		for _, s := range f.sources {
			for _, o := range lister(f, s) {
				o.Source = s.Name
				if o.SQL == "" || o.SourceSQL != "" || !listed[o.SQL] {
					list = append(list, o)
				}
				listed[o.SQL] = true
			}
		}
	}
	return list
}

// listSchemas finds those whose collation differs. New tables, and the variables of routines, take it from there.
func listSchemas(f *facts, s *source) (list []Object) {
	schemas := s.schemas()
	for _, p := range s.wanted {
		schemas = append(schemas, p.Schema)
	}
	slices.Sort(schemas)
	for _, schema := range slices.Compact(schemas) {
		there := s.translator.Name(objects.ID{TableName: change.TableName{Schema: schema}}).Schema
		o := Object{Kind: "schema", Name: schema, SQL: f.target.alterSchema(there, s.collations[schema])}
		if _, exists := f.target.collations[there]; !exists {
			o.SQL = strings.TrimSpace("CREATE DATABASE IF NOT EXISTS " + change.QuoteName(there) + ";\n" + o.SQL)
		}
		if o.SQL != "" {
			list = append(list, o.as(ToCreate, fault.Textf("new tables and routines take their collation from it")))
		}
	}
	return list
}

func listPrograms(f *facts, s *source) (list []Object) {
	// coming has the programs that the SQL creates. One that uses any other cannot work.
	coming := map[objects.ID]bool{}
	for _, p := range s.wanted {
		coming[p.ID] = true
	}
	for _, p := range s.wanted {
		o := describeProgram(f, s, p, coming)
		coming[p.ID] = o.State != ToDecide
		list = append(list, o)
		if coming[p.ID] {
			list = append(list, listProgramGrants(f, s, p.ID)...)
		}
	}
	return list
}

func describeProgram(f *facts, s *source, p objects.Program, coming map[objects.ID]bool) Object {
	o := Object{Kind: string(p.Kind), Name: p.TableName.String()}
	if p.Unread != nil {
		return o.as(ToDecide, fault.Textf("it could not be read: %s", p.Unread))
	}
	moved := s.translator.Program(p)
	o.SQL = clientScript(moved.Statements())
	var lacking []string
	for _, id := range f.lacking(s, p.Uses) {
		if !coming[id] {
			lacking = append(lacking, id.TableName.String())
		}
	}
	refusal := f.target.refusal(moved.Statements())
	switch {
	case f.target.inventory.Has(moved.ID) && p.Kind != objects.Event:
		return o.present()
	case refusal != "":
		return o.as(ToDecide, fault.Textf("the target refuses its text: %s", refusal))
	case len(lacking) > 0:
		const note = "it uses %s, which the target lacks, so it cannot work there until you change it"
		return o.as(ToDecide, fault.Textf(note, someOf(lacking)))
	case p.Kind != objects.Event:
		return o.as(ToCreate, fault.Textf("create it before the switch"))
	}
	o.SourceSQL = "ALTER EVENT " + p.Quoted() + " DISABLE;"
	const note = "keep it disabled on the target until the switch. " +
		"Then disable it on the source, and run %s on the target"
	text := fault.Textf(note, "ALTER EVENT "+moved.Quoted()+" ENABLE")
	if f.target.inventory.Has(moved.ID) {
		return o.as(Present, text)
	}
	return o.as(ToCreate, text)
}

func listTriggers(f *facts, s *source) (list []Object) {
	for _, t := range s.movingTriggers() {
		moved := s.translator.Trigger(t)
		o := Object{Kind: "trigger", Name: t.FullName().String(), SQL: clientScript(moved.Statements())}
		o = o.as(Automatic, fault.Textf("the cutover creates it; before that it would fire on copied rows"))
		isSame := func(other objects.Trigger) bool { return other.Name == moved.Name && other.Table == moved.Table }
		if slices.ContainsFunc(f.target.triggers, isSame) {
			o = o.present()
		}
		list = append(list, o)
	}
	return list
}

// definers returns the accounts as which the listed triggers and programs run.
func (s *source) definers() (definers []string) {
	for _, t := range s.movingTriggers() {
		definers = append(definers, t.Definer)
	}
	for _, p := range s.wanted {
		definers = append(definers, p.Definer)
	}
	return slices.DeleteFunc(definers, func(definer string) bool { return definer == "" })
}

// listAdaptations repeats what the target could not take of a table's definition.
func listAdaptations(f *facts, s *source) (list []Object) {
	for _, reject := range f.adaptations {
		if reject.Source == s.Name {
			o := Object{Kind: "adaptation", Name: reject.Table}
			list = append(list, o.as(ToDecide, fault.Textf("its copy has the nearest form: %s", reject.Message)))
		}
	}
	return list
}

// clientScript takes statements of which the last may have semicolons inside, or end in a comment.
func clientScript(statements []string) string {
	last := len(statements) - 1
	return strings.Join(statements[:last], ";\n") + ";\nDELIMITER ;;\n" + statements[last] + "\n;;\nDELIMITER ;"
}

func someOf(names []string) fault.Text {
	const most = 5
	if len(names) > most {
		return fault.Textf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return fault.Textf("%s", strings.Join(names, ", "))
}
