package schema

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/nearest"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
)

const (
	// createdAtOnce tables are created in parallel.
	createdAtOnce = 4
	// createdInARow tables share a connection, and its check that this process still holds the stream.
	createdInARow = 10
	// modelsAtOnce tables share the queries of the source's catalog.
	modelsAtOnce = 200
	// createTries is for tables that refer to each other, which can deadlock while both are being created.
	createTries = 5
)

// CreateDatabaseSQL returns the statement that creates the schema of a table's target.
func CreateDatabaseSQL(m sink.Mapping) string {
	return "CREATE DATABASE IF NOT EXISTS " + change.QuoteName(m.Into.Schema)
}

// CreateTableSQL returns the statement that creates a table's target.
// The router tells where the parent of a foreign key goes.
func CreateTableSQL(ctx context.Context, source *sqlx.DB, router *route.Router, m sink.Mapping) (string, error) {
	models, err := readModels(ctx, source, []sink.Mapping{m})
	if err != nil {
		return "", err
	}
	return models[0].createSQL(router)
}

// model is a table whose target is to be created, and what its source shows of it now.
type model struct {
	mapping sink.Mapping
	shown   string
	present *change.Table
}

// readModels reads the catalog last, so that it can tell whether a table had changed when it was shown.
func readModels(ctx context.Context, source *sqlx.DB, tables []sink.Mapping) ([]model, error) {
	models := make([]model, len(tables))
	var names []change.TableName
	for i, m := range tables {
		shown, err := showCreate(ctx, source, m.Source.Name)
		if err != nil && !mysqlconn.Refused(err) {
			return nil, err
		}
		models[i] = model{mapping: m, shown: shown}
		if m.Derivation == nil {
			names = append(names, m.Source.Name)
		}
	}
	present, err := catalog.Load(ctx, source, names)
	for i, m := range tables {
		models[i].present = present[m.Source.Name]
	}
	return models, err
}

func (of model) createSQL(router *route.Router) (string, error) {
	m, now := of.mapping, of.present
	if err := plan.CheckKeyless(m); err != nil {
		return "", err
	}
	shown := withoutVersioning(catalog.RestoreLabels(of.shown, m.Source), m.InSource())
	if m.Derivation != nil {
		return rewrite(derivedTableSQL(m, shown), m, router), plan.CheckMode(m)
	}
	// The stream may be at a table that the source has since dropped or changed.
	switch {
	case shown == "" || now == nil || now.RowEnd != m.Source.RowEnd:
		shown = bareTableSQL(m.Source)
	case !catalog.SameColumns(m.Source, now):
		shown = earlierTableSQL(m.Source, now, shown)
	}
	return rewrite(shown, m, router), nil
}

// Creator creates target tables.
type Creator struct {
	config  Config
	indexes *Indexes
}

// NewCreator does no I/O.
func NewCreator(config Config) *Creator { return &Creator{config: config, indexes: NewIndexes(config)} }

// CreateMissing creates the targets that are not among existing. Its result has an
// entry for each table that it tried to create: nil, or why the server refused.
func (c *Creator) CreateMissing(
	ctx context.Context, tables []sink.Mapping, existing map[change.TableName]*change.Table,
) (map[change.TableName]error, error) {
	missing := map[change.TableName]sink.Mapping{}
	for _, m := range slices.Backward(tables) { // the first shard of a merged table is its model
		if existing[m.Into] == nil && !m.FromTarget {
			missing[m.Into] = m
		}
	}
	if len(missing) == 0 {
		return nil, nil
	}
	schemas, err := catalog.SchemaCollations(ctx, c.config.Target.DB)
	if err != nil {
		return nil, err
	}
	target, err := nearest.ReadTarget(ctx, c.config.Source(), c.config.Target.DB)
	if err != nil {
		return nil, err
	}
	byInto := func(a, b sink.Mapping) int { return a.Into.Compare(b.Into) }
	sorted := slices.SortedFunc(maps.Values(missing), byInto)
	for _, m := range sorted {
		if _, exists := schemas[m.Into.Schema]; !exists {
			// If this is refused, so is the table, with both statements in its cure.
			_ = c.config.Target.ExecFenced(ctx, c.config.Channel.Sign(CreateDatabaseSQL(m)))
			schemas[m.Into.Schema] = ""
		}
	}
	made := &creation{config: c.config, target: target, refusals: map[change.TableName]error{}}
	if err := made.run(ctx, sorted); err != nil {
		return nil, err
	}
	c.config.Log.Info("created missing target tables; rows from before now need a backfill", "tables", len(missing))
	return made.refusals, c.indexes.noteCreated(ctx, made.withIndexes)
}

// creation creates some tables, and collects the outcomes.
type creation struct {
	config Config
	target *nearest.Target

	mu       sync.Mutex
	refusals map[change.TableName]error
	// withIndexes are the new tables that have indexes which may be deferred.
	withIndexes []change.TableName
}

func (c *creation) run(ctx context.Context, tables []sink.Mapping) error {
	group, ctx := fault.NewGroup(ctx)
	group.SetLimit(createdAtOnce)
	inARow := min(len(tables)/createdAtOnce+1, createdInARow)
	for some := range slices.Chunk(tables, modelsAtOnce) {
		models, err := readModels(ctx, c.config.Source(), some)
		if err != nil {
			return cmp.Or(group.Wait(), err)
		}
		for row := range slices.Chunk(models, inARow) {
			group.Go(func() error { return c.createEach(ctx, row) })
		}
	}
	return group.Wait()
}

func (c *creation) createEach(ctx context.Context, models []model) error {
	return c.config.Target.Fenced(ctx, func(conn *sqlx.Conn) error {
		for _, of := range models {
			mayDefer, err := c.create(ctx, conn, of)
			if err != nil && !fault.Is(err) {
				return err
			}
			c.record(of.mapping.Into, err, mayDefer)
		}
		return nil
	})
}

func (c *creation) record(table change.TableName, refusal error, mayDefer bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals[table] = refusal
	if mayDefer {
		c.withIndexes = append(c.withIndexes, table)
	}
}

// create reports whether the new table has indexes that may be deferred.
func (c *creation) create(ctx context.Context, conn *sqlx.Conn, of model) (mayDefer bool, err error) {
	m := of.mapping
	statement, err := of.createSQL(c.config.Router)
	if err != nil {
		return false, err
	}
	form, err := createNearest(ctx, c.target, conn, m, statement, func(sql string) (err error) {
		for _, indexed := range withRowIndex(sql, m) {
			err = execCreateWithRetries(ctx, conn, c.config.Channel.Sign(indexed))
			if !mysqlconn.Refused(err) {
				break
			}
		}
		return err
	})
	if err != nil {
		return false, err
	}
	mayDefer = m.Derivation == nil && !c.config.Channel.On() && len(deferrable(form.SQL, m.Source)) > 0
	return mayDefer, c.config.recordChanges(ctx, m.Source.Name.String(), form.Changes)
}

// createNearest has try create a table, in the nearest form that it does not refuse.
func createNearest(
	ctx context.Context, target *nearest.Target, db sqlx.PreparerContext,
	m sink.Mapping, statement string, try func(string) error,
) (nearest.Form, error) {
	form, refusal, err := target.Create(ctx, db, statement, m.Source, try)
	if refusal == nil || err != nil {
		return form, err
	}
	return form, fault.TargetRefusedDDL.
		Cause("its target %s cannot be created: %w", m.Into, refusal).
		Cure("%s:\n%s;\n%s;", cureByHand, CreateDatabaseSQL(m), form.SQL).
		In(m.Source.Name)
}

func execCreateWithRetries(ctx context.Context, conn *sqlx.Conn, statement string) (err error) {
	for range createTries {
		err = execCreate(ctx, conn, statement)
		if !mysqlconn.Contended(err) {
			break
		}
	}
	return err
}

func execCreate(ctx context.Context, conn *sqlx.Conn, statement string) error {
	// The statement spells out every default, so the target must add none of its own.
	_, err := conn.ExecContext(ctx, timestampsSQL(false)+";"+statement)
	if refusesTimestampsSQL(err) {
		_, err = conn.ExecContext(ctx, statement)
	}
	return err
}
