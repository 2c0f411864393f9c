package readiness

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/grants"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/objects"
	"github.com/freedoor/freedoor/internal/pipeline/topology"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/source/binlog"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/retl"
)

// maxAdaptations bounds the rejects that are read for the list of objects.
const maxAdaptations = 1000

// facts is all that the checks judge.
type facts struct {
	Input
	// target is nil if the servers were not read: the pipeline does not allow it, or readErr says why.
	target  *target
	sources []*source
	readErr error

	lastJobs []state.LastJob
	// lastJobsRead is when their ages were true.
	lastJobsRead time.Time

	activeJobs  []job.Job
	rejects     []state.RejectCount
	adaptations []state.Reject
	structure   *job.Structure

	objects []Object
}

// server is what is read of either side.
type server struct {
	// title has the address, since after a switch the source is the server that the settings call the target.
	title     fault.Text
	variables mysqlconn.Server
	// trustsTriggers says that a user needs no SUPER to create one beside a binlog.
	trustsTriggers bool
	// account is freedoor's, as user@host.
	account    string
	grants     grants.List
	inventory  objects.Inventory
	collations map[string]string
	sequences  sequences
	// accounts has the grants of each user@host. It is nil if freedoor may not see them.
	accounts map[string]grants.List
}

type source struct {
	Source
	server
	objects.Surroundings
	dependencies
	translator *objects.Translator
	// children are the tables that stay, and may have a foreign key to one that moves.
	children map[change.TableName]*change.Table
	gaps     []grants.Gap
	// replicates says that it is a replica at work.
	replicates bool
}

type target struct {
	server
	tables   map[change.TableName]*change.Table
	triggers []objects.Trigger
	// unindexed are the tables whose indexes a backfill has yet to build.
	unindexed []change.TableName
	filter    binlog.Filter
	foreign   foreignWrites
	// refusals has what the target says against the text of a trigger or a program, by its CREATE statement.
	refusals map[string]string
}

func gather(ctx context.Context, in Input) *facts {
	f := &facts{Input: in}
	lacksSession := func(s Source) bool { return s.DB == nil }
	if in.Target == nil || slices.ContainsFunc(in.Sources, lacksSession) {
		return f
	}
	for _, step := range []func(context.Context) error{f.readRecords, f.readSides, f.readStructure} {
		if err := step(ctx); err != nil {
			return &facts{Input: in, readErr: err}
		}
	}
	f.objects = listObjects(f)
	return f
}

func (f *facts) readRecords(ctx context.Context) (err error) {
	f.lastJobs, err = f.Store.Jobs.LastByTable(ctx, f.Pipeline.Name)
	if err != nil {
		return err
	}
	f.lastJobsRead = time.Now()
	f.activeJobs, err = f.Store.Jobs.Active(ctx)
	if err != nil {
		return err
	}
	f.rejects, err = f.Store.Rejects.Counts(ctx)
	if err != nil {
		return err
	}
	filter := state.RejectFilter{Pipeline: f.Pipeline.Name, Reason: string(retl.TableAdapted), Limit: maxAdaptations}
	f.adaptations, err = f.Store.Rejects.List(ctx, filter)
	return err
}

func (f *facts) readStructure(ctx context.Context) (err error) {
	f.structure, err = f.Structure(ctx)
	return err
}

func (f *facts) readSides(ctx context.Context) error {
	f.target = &target{server: server{title: fault.Textf("the target %s", f.Pipeline.To.Endpoint.Addr)}}
	if err := f.target.read(ctx, f.Target); err != nil {
		return fmt.Errorf("%s: %w", f.target.title, err)
	}
	for i, given := range f.Sources {
		title := fault.Textf("the source %s", f.Pipeline.From[i].Endpoint.Addr)
		s := &source{Source: given, server: server{title: title}}
		if err := f.readSource(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", s.title, err)
		}
		f.sources = append(f.sources, s)
	}
	if err := f.readTarget(ctx); err != nil {
		return fmt.Errorf("%s: %w", f.target.title, err)
	}
	return nil
}

func (s *server) read(ctx context.Context, db *sqlx.DB) (err error) {
	s.variables, err = mysqlconn.Describe(ctx, db)
	if err != nil {
		return err
	}
	const query = "SELECT CURRENT_USER(), NOT @@log_bin OR @@log_bin_trust_function_creators"
	if err := db.QueryRowContext(ctx, query).Scan(&s.account, &s.trustsTriggers); err != nil {
		return err
	}
	s.grants, err = grants.Show(ctx, db, "")
	if err != nil {
		return err
	}
	s.inventory, err = objects.ReadInventory(ctx, db)
	if err != nil {
		return err
	}
	s.collations, err = catalog.SchemaCollations(ctx, db)
	if err != nil {
		return err
	}
	s.accounts, err = readAccounts(ctx, db)
	if mysqlconn.Denied(err) {
		return nil
	}
	return err
}

func readAccounts(ctx context.Context, db *sqlx.DB) (map[string]grants.List, error) {
	names, err := grants.Accounts(ctx, db)
	if err != nil {
		return nil, err
	}
	accounts := map[string]grants.List{}
	for _, name := range names {
		list, err := grants.Show(ctx, db, grants.Account(name))
		if err != nil && mysqlconn.Number(err) != gomysql.ER_NONEXISTING_GRANT {
			return nil, err
		}
		accounts[name] = list
	}
	return accounts, nil
}

func (f *facts) readSource(ctx context.Context, s *source) (err error) {
	if err := s.read(ctx, s.DB); err != nil {
		return err
	}
	s.Tables = slices.SortedFunc(slices.Values(s.Tables), func(a, b sink.Mapping) int {
		return a.Source.Name.Compare(b.Source.Name)
	})
	s.replicates, err = topology.Server{DB: s.DB, Variables: s.variables}.IsReplicating(ctx)
	if err != nil {
		return err
	}
	if err := s.readSequences(ctx, s.DB, s.schemas()); err != nil {
		return err
	}
	names := f.newNames(s)
	s.translator = objects.NewTranslator(s.inventory.Server, f.target.inventory.Server, names)
	s.Surroundings, err = s.inventory.Survey(ctx, s.DB, slices.Collect(maps.Keys(names)))
	if err != nil {
		return err
	}
	s.findDependencies()
	s.children, err = catalog.Load(ctx, s.DB, slices.DeleteFunc(s.Children, s.moves))
	if err != nil {
		return err
	}
	var patterns []route.Pattern
	for _, rule := range f.Pipeline.Router.Rules() {
		patterns = append(patterns, rule.Match)
	}
	s.gaps, err = grants.Gaps(ctx, s.DB, f.Pipeline.Router, patterns)
	return err
}

// newNames returns what the application will call each table on the target.
func (f *facts) newNames(s *source) map[change.TableName]change.TableName {
	names := map[change.TableName]change.TableName{}
	router := f.Pipeline.Router.Unfenced()
	for _, m := range s.Tables {
		to, _ := router.Route(m.Source.Name)
		names[m.Source.Name] = f.target.variables.Stores(to.Into)
	}
	return names
}

func (f *facts) readTarget(ctx context.Context) (err error) {
	t := f.target
	var names []change.TableName
	for _, s := range f.sources {
		for _, m := range s.Tables {
			names = append(names, t.variables.Stores(m.Into))
		}
	}
	t.tables, err = catalog.Load(ctx, f.Target, names)
	if err != nil {
		return err
	}
	t.triggers, err = objects.ReadTriggers(ctx, f.Target, t.inventory.TablesBeside(names))
	if err != nil {
		return err
	}
	const unindexed = "SELECT table_schema AS `schema`, table_name AS name FROM retl.retl_index" +
		" WHERE pipeline = ? AND definitions <> '' ORDER BY 1, 2"
	err = f.Target.SelectContext(ctx, &t.unindexed, unindexed, f.Pipeline.Name)
	if err != nil && !mysqlconn.Refused(err) {
		return err
	}
	if err := f.readRefusals(ctx); err != nil {
		return err
	}
	if err := t.readSequences(ctx, f.Target, f.targetSchemas()); err != nil {
		return err
	}
	return f.readTargetBinlog(ctx)
}

func (f *facts) readTargetBinlog(ctx context.Context) error {
	t := f.target
	log, err := binlog.Connect(ctx, f.Pipeline.To.Endpoint, f.Target)
	if err == nil {
		t.filter, err = log.Filter(ctx)
	}
	if err == nil && !f.Back && t.variables["binlog_format"] == "ROW" {
		err = f.readForeignWrites(ctx, log)
	}
	if fault.Is(err) { // a setting or a grant, which checkBinlog names
		return nil
	}
	return err
}

func (f *facts) readRefusals(ctx context.Context) error {
	var scripts [][]string
	for _, s := range f.sources {
		for _, t := range s.movingTriggers() {
			scripts = append(scripts, s.translator.Trigger(t).Statements())
		}
		for _, p := range s.wanted {
			if p.Unread == nil {
				scripts = append(scripts, s.translator.Program(p).Statements())
			}
		}
	}
	if len(scripts) == 0 {
		return nil
	}
	parser, err := objects.NewParser(ctx, f.Target)
	if err != nil {
		return err
	}
	defer parser.Close()
	f.target.refusals = map[string]string{}
	for _, script := range scripts {
		f.target.refusals[script[len(script)-1]], err = parser.Refusal(ctx, script)
		if err != nil {
			return err
		}
	}
	return nil
}

// refusal takes the statements of a translated trigger or program.
func (t *target) refusal(statements []string) string {
	return t.refusals[statements[len(statements)-1]]
}

// copyOf returns the definition of a table's copy, or nil.
func (t *target) copyOf(m sink.Mapping) *change.Table { return t.tables[t.variables.Stores(m.Into)] }

func table(name change.TableName) objects.ID { return objects.ID{Kind: objects.Table, TableName: name} }

func (s *source) moves(name change.TableName) bool { return s.translator.Moves(table(name)) }

func (s *source) movingTriggers() []objects.Trigger {
	return slices.DeleteFunc(slices.Clone(s.Triggers), func(t objects.Trigger) bool { return !s.moves(t.Table) })
}

// schemas returns those that have tables which move.
func (s *source) schemas() (schemas []string) {
	for _, m := range s.Tables {
		schemas = append(schemas, m.Source.Name.Schema)
	}
	return slices.Compact(schemas)
}

// targetSchemas returns those to which tables move.
func (f *facts) targetSchemas() (schemas []string) {
	for _, s := range f.sources {
		for _, m := range s.Tables {
			for _, into := range m.TargetTables() {
				schemas = append(schemas, f.target.variables.Stores(into).Schema)
			}
		}
	}
	slices.Sort(schemas)
	return slices.Compact(schemas)
}

// command returns a command of freedoor for this pipeline.
func (f *facts) command(arguments string) string {
	return "`freedoor " + arguments + " --pipeline " + f.Pipeline.Name + "`"
}
