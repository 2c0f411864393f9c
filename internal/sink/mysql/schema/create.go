package schema

import (
	"cmp"
	"context"
	"iter"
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
	var mu sync.Mutex
	var withIndexes []change.TableName
	refusals := map[change.TableName]error{}
	group, groupCtx := fault.NewGroup(ctx)
	group.SetLimit(createdAtOnce)
	byInto := func(a, b sink.Mapping) int { return a.Into.Compare(b.Into) }
	for of, err := range c.models(groupCtx, slices.SortedFunc(maps.Values(missing), byInto)) {
		if err != nil {
			return nil, cmp.Or(group.Wait(), err)
		}
		m, name := of.mapping, of.mapping.Into
		if _, exists := schemas[name.Schema]; !exists {
			// If this is refused, so is the table, with both statements in its cure.
			_ = c.config.Target.ExecFenced(ctx, c.config.Channel.Sign(CreateDatabaseSQL(m)))
			schemas[name.Schema] = ""
		}
		group.Go(func() error {
			mayDefer, err := c.create(groupCtx, target, of)
			if err != nil && !fault.Is(err) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			refusals[name] = err
			if mayDefer {
				withIndexes = append(withIndexes, name)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	c.config.Log.Info("created missing target tables; rows from before now need a backfill", "tables", len(missing))
	return refusals, c.indexes.noteCreated(ctx, withIndexes)
}

// models yields the model of each table, and ends with the first error.
func (c *Creator) models(ctx context.Context, tables []sink.Mapping) iter.Seq2[model, error] {
	return func(yield func(model, error) bool) {
		for some := range slices.Chunk(tables, modelsAtOnce) {
			models, err := readModels(ctx, c.config.Source(), some)
			if err != nil {
				yield(model{}, err)
				return
			}
			for _, of := range models {
				if !yield(of, nil) {
					return
				}
			}
		}
	}
}

// create reports whether the new table has indexes that may be deferred.
func (c *Creator) create(ctx context.Context, target *nearest.Target, of model) (mayDefer bool, err error) {
	m := of.mapping
	statement, err := of.createSQL(c.config.Router)
	if err != nil {
		return false, err
	}
	form, err := createNearest(ctx, target, c.config.Target.DB, m, statement, func(sql string) (err error) {
		for _, indexed := range withRowIndex(sql, m) {
			err = c.execWithRetries(ctx, c.config.Channel.Sign(indexed))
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

func (c *Creator) execWithRetries(ctx context.Context, statement string) (err error) {
	for range createTries {
		err = c.exec(ctx, statement)
		if !mysqlconn.Contended(err) {
			break
		}
	}
	return err
}

func (c *Creator) exec(ctx context.Context, statement string) error {
	// The statement spells out every default, so the target must add none of its own.
	err := c.config.Target.ExecFenced(ctx, timestampsSQL(false)+";"+statement)
	if refusesTimestampsSQL(err) {
		return c.config.Target.ExecFenced(ctx, statement)
	}
	return err
}
