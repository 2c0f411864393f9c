package schema

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/ddl"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/coldef"
	"github.com/freedoor/freedoor/internal/sink/mysql/history"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
	"github.com/freedoor/freedoor/internal/sink/mysql/shards"
	"github.com/freedoor/freedoor/internal/sink/mysql/trashbin"
)

// planner turns edits into steps, without a connection.
type planner struct {
	router *route.Router
	at     change.CommitTime
	// statement is the source's.
	statement string
	// targets are the tables as the steps so far leave them, except for their columns.
	targets map[change.TableName]*change.Table
	// rowIndexes has the targets that have a row index.
	rowIndexes map[change.TableName]bool
	// zoned has the targets with a stored column such as DATE(ts), by the names that they have after the statement.
	zoned map[change.TableName]bool
	// keyIndexes are those of the merged tables that are between keys.
	keyIndexes map[change.TableName][]string
	// twoWay says that the target is a side of a two-way pair.
	twoWay bool
	// emptiesGeometries says that the source's ALTER, unlike the target's, can give rows a geometry of no bytes.
	emptiesGeometries bool
	// otherShards are, by merged table, the shards that the statement leaves alone.
	otherShards map[change.TableName][]shards.Shard

	steps []step
	// resyncs are the tables whose rows may differ from the source's after the steps.
	resyncs []sink.ResyncRequest
	// recomputes says that a step may copy a zoned table.
	recomputes bool
}

// plan frees names before it gives them out again, as one RENAME may do both.
func (p *planner) plan(edits []sink.Edit) {
	edits = slices.Clone(edits)
	var renames []sink.Edit
	for i, e := range edits {
		switch {
		case e.StillInSource && e.Old != nil:
			p.release(e.Old)
		case e.Unrelated && e.Old != nil && e.New != nil && !e.Old.Merges && !e.Old.Keeps():
			p.drop(e.Old)
			edits[i].Old = nil
		case e.Old == nil || e.New != nil && e.Old.Shard == e.New.Shard:
		case e.New == nil:
			p.drop(e.Old)
		case e.Old.Merges || e.New.Merges: // the rows leave one table, and a resync brings them into the other
			p.drop(e.Old)
			edits[i].Old = nil
			edits[i].Unlogged = true
		case e.Old.Into != e.New.Into && p.targets[e.Old.Into] != nil:
			renames = append(renames, e)
		}
	}
	p.rename(renames)
	for _, e := range edits {
		if e.New != nil {
			p.edit(e)
		}
	}
}

// statements returns the steps that need the policy's approval.
func (p *planner) statements() (statements []string) {
	for _, s := range p.steps {
		if s.Need != quiet && s.SQL != "" {
			statements = append(statements, s.SQL)
		}
	}
	return statements
}

func (p *planner) newStep(m *sink.Mapping, n need, statement string) step {
	s := step{SQL: statement, Table: m.Source.Name.String(), Need: n, Strict: m.Keeps()}
	if len(p.otherShards[m.Into]) == 0 {
		s.Watch = m.Into
	}
	return s
}

func (p *planner) add(m *sink.Mapping, n need, statement string) {
	p.steps = append(p.steps, p.newStep(m, n, statement))
}

// trashFirst has the rows that the last step removes put into the trash. The removal needs no table, cause or token.
func (p *planner) trashFirst(m *sink.Mapping, removal trashbin.Removal) {
	oneLine := strings.Join(strings.Fields(p.statement), " ")
	removal.Table = m.Into
	removal.Token = rand.Text()
	removal.Cause = fmt.Sprintf("%.200s", strings.ToValidUTF8(oneLine, "?"))
	p.steps[len(p.steps)-1].Keep = &removal
}

func (p *planner) resync(request sink.ResyncRequest) { p.resyncs = append(p.resyncs, request) }

// drop is for a table that has left the pipeline.
func (p *planner) drop(m *sink.Mapping) {
	switch {
	case p.targets[m.Into] == nil || m.Mode == route.Audit:
	case !m.Merges && m.Mode == route.Mirror:
		p.add(m, essential, "DROP TABLE IF EXISTS "+m.Into.Quoted())
		p.trashFirst(m, trashbin.Removal{Drops: true})
		delete(p.targets, m.Into)
	case len(m.Source.Columns) > 0 || !m.Merges:
		p.truncate(m)
	}
}

// release drops the foreign keys of a copy that stays behind. They would be in the way of their parents' changes.
func (p *planner) release(m *sink.Mapping) {
	if p.targets[m.Into] == nil || m.Merges {
		return
	}
	for _, key := range p.targets[m.Into].ForeignKeys {
		p.add(m, optional, "ALTER TABLE "+m.Into.Quoted()+" DROP FOREIGN KEY "+change.QuoteName(key.Name))
	}
}

// truncate takes a source table's rows out of its target, and no other shard's.
// Where no statement can do that, it is left to a resync.
func (p *planner) truncate(m *sink.Mapping) {
	distinguishable := m.ShardColumn != "" || len(p.otherShards[m.Into]) == 0
	switch {
	case m.Mode == route.History && distinguishable:
		p.add(m, essential, history.CloseAllSQL(*m, p.targets[m.Into], p.at))
	case m.Mode != route.Mirror || !distinguishable:
		p.resync(sink.ResyncRequest{Mapping: *m, Extra: true, Emptied: true})
	case m.ShardColumn != "":
		filter := plan.ShardFilter(*m)
		p.add(m, essential, "DELETE FROM "+m.Into.Quoted()+" WHERE "+filter)
		p.trashFirst(m, trashbin.Removal{Rows: trashbin.Rows{Where: filter}, Part: m.Shard})
	default:
		p.add(m, essential, "TRUNCATE TABLE "+m.Into.Quoted())
		p.trashFirst(m, trashbin.Removal{})
	}
}

// rename renames one table per step. After a crash, nothing would show whether
// a single statement that swaps two tables of the same definition has run.
func (p *planner) rename(edits []sink.Edit) {
	tables := make([]*change.Table, len(edits))
	names := make([]change.TableName, len(edits))
	for i, e := range edits {
		tables[i] = p.targets[e.Old.Into]
		names[i] = e.Old.Into
		delete(p.targets, e.Old.Into)
		if slices.ContainsFunc(edits, func(other sink.Edit) bool { return other.New.Into == e.Old.Into }) {
			names[i].Name = fmt.Sprintf("_%.50s_moving%d", e.Old.Into.Name, i)
			p.add(e.Old, essential, "RENAME TABLE "+e.Old.Into.Quoted()+" TO "+names[i].Quoted())
		}
	}
	for i, e := range edits {
		if e.New.Into.Schema != e.Old.Into.Schema {
			p.add(e.New, quiet, CreateDatabaseSQL(*e.New))
		}
		p.add(e.New, essential, "RENAME TABLE "+names[i].Quoted()+" TO "+e.New.Into.Quoted())
		p.targets[e.New.Into] = tables[i]
	}
}

// edit brings a table that stays, or has arrived, to its new definition.
func (p *planner) edit(e sink.Edit) {
	target := p.targets[e.New.Into]
	switch {
	case target == nil && plan.CheckKeyless(*e.New) != nil:
	case target == nil && isCreate(e):
		p.create(e)
	case target == nil: // Prepare creates it
		p.resync(sink.ResyncRequest{Mapping: *e.New})
	case e.Emptied:
		p.truncate(e.New)
	case isCreate(e) && !e.New.Merges && !e.New.Keeps(): // a DBA has made it
	default:
		p.alter(e, target)
	}
}

// isCreate reports whether an edit makes a table that has no rows.
func isCreate(e sink.Edit) bool { return e.Old == nil && !e.Unlogged }

// alter tries all clauses at once, which rebuilds the table once. If that is
// refused they go one by one, so that the target does without only what it must.
func (p *planner) alter(e sink.Edit, target *change.Table) {
	table := newTableEdit(e, target, p.otherShards[e.New.Into])
	table.keyIndexes = p.keyIndexes[e.New.Into]
	columns := planColumns(table)
	secondary := planSecondary(table, columns.renamed, p.router)
	alterStep := func(n need, clauses ...string) step {
		return p.newStep(e.New, n, "ALTER TABLE "+e.New.Into.Quoted()+" "+strings.Join(clauses, ", "))
	}
	earlierSteps := len(p.steps)
	p.fillKey(table, false)
	p.dropUnkeyedRows(table)
	renewRowIndex := p.dropRowIndex(table, len(columns.clauses) > 0)
	var singly []step
	for _, clause := range secondary.drops {
		singly = append(singly, alterStep(optional, clause))
	}
	if len(columns.clauses) > 0 {
		singly = append(singly, alterStep(essential, columns.clauses...))
	}
	for _, clause := range secondary.adds {
		singly = append(singly, alterStep(optional, clause))
	}
	removesMisfits := p.mayRemoveMisfits(table, columns)
	if len(singly) > 0 {
		whole := singly[0]
		if len(singly) > 1 {
			whole = alterStep(essential, slices.Concat(secondary.drops, columns.clauses, secondary.adds)...)
			whole.Else = singly
		}
		if removesMisfits {
			alters := slices.Concat(secondary.drops, []string{strings.Join(columns.clauses, ", ")}, secondary.adds)
			whole.Misfits = p.misfitSteps(table, slices.Concat(alters, secondary.partitions), columns.renamed)
		}
		if removals := p.withoutGeometrySteps(table); removals != nil {
			whole.Misfits = append(removals, whole.Misfits...)
			columns.rowsDiffer = true
		}
		p.steps = append(p.steps, whole)
	}
	p.fillKey(table, true)
	if renewRowIndex {
		p.addRowIndex(e.New, optional)
	}
	for _, clause := range secondary.partitions {
		partition := alterStep(optional, clause)
		if removesMisfits && len(columns.clauses) == 0 && len(e.Partitions) == 0 {
			partition.Misfits = p.misfitSteps(table, []string{clause}, nil)
		}
		p.steps = append(p.steps, partition)
		if len(e.Partitions) > 0 {
			part := "partition " + strings.Join(e.Partitions, ", ")
			p.trashFirst(e.New, trashbin.Removal{Rows: trashbin.Rows{Partitions: e.Partitions}, Part: part})
		}
	}
	// The target may copy a table where the source did not, and then computes the stored columns of all its rows anew.
	recomputes := p.zoned[e.New.Into] && len(p.steps) > earlierSteps
	p.recomputes = p.recomputes || recomputes
	if table.betweenKeys() && e.New.SharesKeys() { // no one key can compare such shards; the last resyncs them all
		return
	}
	if e.Unlogged || recomputes || columns.rowsDiffer && !isCreate(e) {
		isGenerated := func(c change.Column) bool { return c.Generated }
		request := e.Resync(columns.keysDiffer || recomputes && slices.ContainsFunc(target.KeyColumns(), isGenerated))
		request.AllShards = columns.otherShardsDiffer || recomputes && len(table.others) > 0
		p.resync(request)
	}
}

// create makes a table as the statement made it, whatever has become of it on the
// source since. What this leaves out, or the target refuses, is left to Prepare.
func (p *planner) create(e sink.Edit) {
	m := e.New
	hasModel := e.Like != nil && !e.Like.Merges && !e.Like.Transformed() && p.targets[e.Like.Into] != nil
	if m.Merges || m.Derivation != nil || e.Clauses == nil && !hasModel {
		return
	}
	p.add(m, quiet, CreateDatabaseSQL(*m))
	head := "CREATE TABLE IF NOT EXISTS " + m.Into.Quoted()
	if e.Clauses == nil {
		p.add(m, quiet, head+" LIKE "+e.Like.Into.Quoted())
		return
	}
	table := m.Source
	var lines []string
	options := []string{"ENGINE=InnoDB", "DEFAULT COLLATE=" + coldef.PortableCollation(table.Collation)}
	for _, c := range e.Clauses {
		secondary := secondarySQL(c, e, p.router)
		switch {
		case c.Op == ddl.AddColumn && table.ColumnIndex(c.Column) >= 0:
			lines = append(lines, coldef.SQLWith(table.Columns[table.ColumnIndex(c.Column)], c))
		case c.Op == ddl.AddPrimary:
			lines = append(lines, strings.TrimPrefix(c.SQL, "ADD "))
		case c.Op == ddl.Option || c.Op == ddl.Partition:
			options = append(options, c.SQL)
		case secondary != "":
			lines = append(lines, strings.TrimPrefix(secondary, "ADD "))
		}
	}
	if table.NoPrimary {
		lines = append(lines, primaryKeySQL(table))
	}
	p.add(m, quiet, head+" ("+strings.Join(lines, ", ")+") "+strings.Join(options, " "))
	if table.Keyless() {
		p.addRowIndex(m, quiet)
	}
}
