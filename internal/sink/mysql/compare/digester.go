package compare

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/digest"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/plan"
)

// Digester is a MySQL target as a sink.Digester. It only reads, and needs no Sink.
type Digester struct {
	// Reader is for definitions, and for rows by their keys.
	Reader *sqlx.DB
	// Scanner is for ranges. It should give up soon on a lock, so that a locked table keeps no connection.
	Scanner *sqlx.DB
}

// Tables reads the definitions that the targets of some tables have now.
func (d Digester) Tables(ctx context.Context, tables []sink.Mapping) (sink.DigestTables, error) {
	found := digestTables{reader: d.Reader, scanner: d.Scanner}
	group, ctx := fault.NewGroup(ctx)
	group.Go(func() (err error) {
		found.targets, err = plan.LoadTargets(ctx, d.Reader, tables)
		return err
	})
	group.Go(func() (err error) {
		found.roundTrip, err = mysqlconn.RoundTrip(ctx, d.Scanner)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return found, nil
}

type digestTables struct {
	reader, scanner *sqlx.DB
	targets         map[change.TableName]*change.Table
	roundTrip       time.Duration
}

func (d digestTables) RoundTrip() time.Duration { return d.roundTrip }

func (d digestTables) Copy(m sink.Mapping) (sink.Copy, error) {
	return newCopy(d.reader, m, d.targets[m.Into])
}

func (d digestTables) Hashed(m sink.Mapping, where, salt string) sink.HashedTable {
	target := d.targets[m.Into]
	all := lookup.New(m.Source, target, plan.ShardFilter(m))
	columns := make([]change.Column, len(m.Source.Columns))
	for i := range columns {
		columns[i] = *all.Stored(&m.Source.Columns[i])
	}
	hasher := &digest.Table{
		DB:       d.scanner,
		All:      all,
		Selected: lookup.New(m.Source, target, plan.ShardFilter(m), where),
		Row:      digest.NewRowSQL(salt, columns, m.Source.Columns),
	}
	return sink.HashedTable{Hasher: hasher, Name: target.Name, Columns: columns}
}

func (d digestTables) RowsOfOtherShards(ctx context.Context, m sink.Mapping, shards []string) (int, error) {
	literals := make([]string, len(shards))
	for i, shard := range shards {
		literals[i] = sqlvalue.String(shard)
	}
	query := fmt.Sprintf("SELECT COUNT(*) FROM %s WHERE %s NOT IN (%s)",
		m.Into.Quoted(), change.QuoteName(m.ShardColumn), strings.Join(literals, ","))
	var rows int
	err := d.reader.GetContext(ctx, &rows, query)
	return rows, err
}
