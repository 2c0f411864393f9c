package guarded

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/lag"
	"github.com/freedoor/freedoor/internal/job/pace"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/pipeline/topology"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/mend"
)

// Sink is a Reader, with any transforms in front of it, that mends the rows which are looked up.
type Sink struct {
	sink.Sink
	Pipeline    config.Pipeline
	Session     sink.Session
	Checkpoints sink.CheckpointStore
	// Target is only read. Writer is described at mend.Writer.
	Target topology.Server
	Writer *sqlx.DB
}

// Begin returns a transaction only in name: each call commits its own rows, which is safe to repeat.
func (s Sink) Begin(_ context.Context, onReject sink.RejectHandler) (sink.Tx, error) {
	return tx{sink: s, onReject: onReject}, nil
}

// purpose is why rows are mended.
type purpose int

const (
	loading purpose = iota
	backfilling
	erasing
)

// mend waits for the other tool, and makes the rows of some keys equal.
func (s Sink) mend(ctx context.Context, table *change.Table, keys []change.Key, why purpose) (mend.Left, error) {
	shards, err := s.Session.Shards(table)
	if err != nil {
		return nil, err
	}
	if err := mend.Check(shards[0].Mapping); err != nil {
		return nil, err
	}
	p := s.Pipeline
	pacer := pace.New(job.Pace{})
	judge := lag.NewJudge(lag.Config{Target: s.Target.DB, Wait: p.Patience(), AssumedLag: p.AssumedLag, Pacer: pacer})
	server := mend.Server{Target: s.Target, IgnoreReplicas: p.IgnoreReplicas}
	judged := &lag.Table{}
	var pools []*sqlx.DB
	sources := map[string]*lag.Source{}
	for _, shard := range shards {
		if sources[shard.Source] == nil {
			sources[shard.Source], err = judge.AddSource(ctx, shard.Source, shard.Endpoint, shard.DB)
			if err != nil {
				return nil, err
			}
			source := topology.Server{DB: shard.DB, Address: shard.Endpoint.Addr, Variables: shard.Server}
			server.Sources = append(server.Sources, source)
		}
		rows, err := shard.Comparer.Copy(ctx, shard.Mapping.Source)
		if err != nil {
			return nil, err
		}
		lagging := lag.Shard{Source: sources[shard.Source], Mapping: shard.Mapping, Copy: rows}
		judged.Shards = append(judged.Shards, lagging)
		pools = append(pools, shard.DB)
	}
	opened, err := mend.OpenTable(ctx, s.Target.DB, judged, pools)
	if err != nil {
		return nil, err
	}
	opened.KeepsRows = why == backfilling
	writer := mend.Writer{DB: s.Writer, Server: server, BeforeCommit: s.Session.ConfirmLease}
	mender := mend.Mender{Judge: judge, Target: s.Target.DB, To: writer}
	lefts, err := mender.Mend(ctx, []mend.Order{{Table: opened, Keys: keys, MayDelete: why == erasing}})
	if err != nil {
		return nil, err
	}
	return lefts[0], nil
}

// tx is a sink.Tx, which describes each method.
type tx struct {
	sink     Sink
	onReject sink.RejectHandler
}

func (t tx) Load(ctx context.Context, found sink.SnapshotRows) ([]sink.Refetch, error) {
	why := loading
	if found.Backfill {
		why = backfilling
	}
	return nil, t.mend(ctx, slices.Concat(found.Deletes(), found.Inserts()), t.onReject, why)
}

func (t tx) Erase(ctx context.Context, missing sink.MissingKeys, onReject sink.RejectHandler) ([]sink.Refetch, error) {
	return nil, t.mend(ctx, missing.Deletes(), onReject, erasing)
}

// mend takes inserts or deletes of one table, and rejects those whose rows it leaves unequal.
func (t tx) mend(ctx context.Context, changes []change.Change, onReject sink.RejectHandler, why purpose) error {
	if len(changes) == 0 {
		return nil
	}
	table := changes[0].Table
	keys := make([]change.Key, len(changes))
	for i, c := range changes {
		row := c.After
		if row == nil {
			row = c.Before
		}
		keys[i] = table.KeyOf(row)
	}
	left, err := t.sink.mend(ctx, table, keys, why)
	err = mysqlconn.Explain(err, "run `freedoor doctor`")
	// What is wrong with a whole table fails a backfill at once, and not after a reject for each row.
	if err != nil && (why == backfilling || table.Keyless()) {
		return err
	}
	if err != nil {
		return onReject.Refuse(err, changes...)
	}
	for i, key := range keys {
		if left[key] == nil {
			continue
		}
		refusal := left.Fault(key).In(table.Name)
		refusal.Key = sqlvalue.DisplayKey(table, key)
		if err := onReject.Refuse(refusal, changes[i]); err != nil {
			return err
		}
	}
	return nil
}

func (tx) Apply(context.Context, []change.Change) ([]sink.Refetch, error) {
	return nil, errNotFollowing
}

func (tx) Children(context.Context, change.Reference, []int, int) ([]change.Row, error) {
	return nil, errNotFollowing
}

func (t tx) Commit(ctx context.Context, at *change.Checkpoint) error {
	if at == nil {
		return nil
	}
	return t.sink.Checkpoints.Save(ctx, at)
}

func (tx) Hurry() {}

func (tx) Rollback() {}
