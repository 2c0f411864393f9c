package cutover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/objects"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
)

// plan reads all that a switch needs, so that the pause has only to carry it out. It changes nothing.
func plan(ctx context.Context, p *pipeline.Pipeline, s *sides, o Options) (journal.Switch, error) {
	planned, err := planMoves(ctx, p, s, o)
	if err != nil {
		return planned, err
	}
	if err := planTriggers(ctx, s, &planned); err != nil {
		return planned, err
	}
	if !planned.Reverse || p.Journal().Live() == journal.Target {
		return planned, nil
	}
	planned.To.Others, err = otherTables(ctx, s.new, planned)
	if err != nil {
		return planned, err
	}
	if err := checkReverseNames(planned, p.Configured().Router); err != nil {
		return planned, fmt.Errorf("reversible: the names cannot be turned round: %w. Cure: add --no-reverse", err)
	}
	return planned, nil
}

// checkReverseNames finds the names that rules cannot spell, or tell apart: they ignore case.
func checkReverseNames(planned journal.Switch, forward *route.Router) error {
	router, err := planned.ReverseRouter(forward)
	if err != nil {
		return err
	}
	for _, m := range planned.From[0].Moves {
		if back, _ := router.Route(m.To); back.Into != m.From {
			return fmt.Errorf("%s would not go back to %s", m.To, m.From)
		}
	}
	return nil
}

func planMoves(ctx context.Context, p *pipeline.Pipeline, s *sides, o Options) (journal.Switch, error) {
	planned := journal.Switch{Fence: o.Fence, Reverse: !o.NoReverse}
	planned.To.Server = journal.Server{Name: p.To.Name, Address: s.new.at.Addr}
	planned.To.Fenced = p.Router.IsFenced()
	router := p.Router.Unfenced()
	for i, stream := range p.Streams() {
		mappings, err := stream.Tables(ctx)
		if err != nil {
			return planned, err
		}
		old := journal.Old{Server: journal.Server{Name: stream.Name(), Address: s.old[i].at.Addr}}
		for _, m := range mappings {
			to, _ := router.Route(m.Source.Name)
			old.Moves = append(old.Moves, journal.Move{From: m.Source.Name, To: s.new.variables.Stores(to.Into)})
		}
		slices.SortFunc(old.Moves, func(a, b journal.Move) int { return a.From.Compare(b.From) })
		planned.From = append(planned.From, old)
	}
	return planned, nil
}

func planTriggers(ctx context.Context, s *sides, planned *journal.Switch) error {
	var translated []objects.Trigger
	for i, old := range planned.From {
		triggers, err := objects.ReadTriggers(ctx, s.old[i].reads, oldNames(old))
		if err != nil {
			return err
		}
		planned.From[i].Triggers = triggers
		names := map[change.TableName]change.TableName{}
		for _, m := range old.Moves {
			names[m.From] = m.To
		}
		triggers, err = objects.Translate(ctx, s.old[i].reads, s.new.reads, triggers, names)
		if err != nil {
			return err
		}
		translated = append(translated, triggers...)
	}
	for i, trigger := range translated {
		translated[i].Table = beforeOpening(*planned, trigger.Table)
	}
	var err error
	planned.To.Triggers, err = objects.Missing(ctx, s.new.reads, translated)
	return err
}

// newDefinitions returns the new side's tables as they will be once it is open. The way back begins with those,
// even if the application alters a table before that stream has started.
func newDefinitions(ctx context.Context, s *server, planned journal.Switch) ([]*change.Table, error) {
	opened := map[change.TableName]change.TableName{}
	for _, table := range newNames(planned) {
		opened[beforeOpening(planned, table)] = table
	}
	loaded, err := catalog.Load(ctx, s.reads, slices.Collect(maps.Keys(opened)))
	var tables []*change.Table
	for name, table := range loaded {
		table.Name = opened[name]
		for i, key := range table.ForeignKeys {
			table.ForeignKeys[i].Parent = cmp.Or(opened[key.Parent], key.Parent)
			// The server renames the keys that it has named after their table.
			if number, found := strings.CutPrefix(key.Name, name.Name+"_ibfk_"); found {
				table.ForeignKeys[i].Name = table.Name.Name + "_ibfk_" + number
			}
		}
		tables = append(tables, table)
	}
	return tables, err
}

// definitionsOf returns those of the tables that a pipeline copies now. A schema change replaces a table's, and a
// new session all.
func definitionsOf(ctx context.Context, p *pipeline.Pipeline) (map[*change.Table]bool, error) {
	tables := map[*change.Table]bool{}
	for _, stream := range p.Streams() {
		mappings, err := stream.Tables(ctx)
		if err != nil {
			return nil, err
		}
		for _, m := range mappings {
			tables[m.Source] = true
		}
	}
	return tables, nil
}

// otherTables returns the new side's own tables in the schemas that the moved ones go to.
func otherTables(ctx context.Context, s *server, planned journal.Switch) ([]change.TableName, error) {
	moved := map[change.TableName]bool{}
	schemas := map[string]bool{}
	for _, table := range newNames(planned) {
		moved[beforeOpening(planned, table)] = true
		schemas[table.Schema] = true
	}
	entries, err := catalog.Tables(ctx, s.reads)
	var others []change.TableName
	for _, entry := range entries {
		if schemas[entry.Name.Schema] && !moved[entry.Name] {
			others = append(others, entry.Name)
		}
	}
	return others, err
}
