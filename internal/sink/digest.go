package sink

import (
	"context"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/digest"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
)

// Digester is a target that can hash its rows exactly as a MySQL source does. A verification
// then compares digests of key ranges, and reads only the rows that differ.
//
// It is an optimization. A target that has only a Comparer is verified row by row.
type Digester interface {
	// Tables reads the definitions that the targets of some tables have now.
	Tables(ctx context.Context, tables []Mapping) (DigestTables, error)
}

// DigestTables is some tables of a Digester. It is not used for a mapping that has a transform.
type DigestTables interface {
	// Copy is like Comparer.Copy. It fails if the target's table cannot hold the source's rows.
	Copy(m Mapping) (Copy, error)
	// Hashed is for a mapping that Copy has accepted. where is an SQL condition on the rows, or
	// empty. The source hashes its rows with the same salt.
	Hashed(m Mapping, where, salt string) HashedTable
	// RowsOfOtherShards counts the rows in m's target whose shard column names none of the shards.
	RowsOfOtherShards(ctx context.Context, m Mapping, shards []string) (int, error)
	// RoundTrip is how far away the target is.
	RoundTrip() time.Duration
}

// HashedTable is the rows of one source table in a Digester.
type HashedTable struct {
	Hasher Hasher
	// Name is spelled as the target stores it.
	Name change.TableName
	// Columns has the target's column for each of the source's. The source needs their types, to
	// hash its own values in a form that both sides can hold.
	Columns []change.Column
}

// Hasher hashes the rows of one table, in a source or in a target.
type Hasher interface {
	// UseIndex has the other methods read only the rows that an index lists, if that is cheaper. They
	// then take only ranges above after that Step has returned, and give no chains.
	UseIndex(ctx context.Context, narrow lookup.Narrow, after *[]byte) (lookup.Access, error)
	// Step returns the first part of a range that has n rows, or the whole range if it has fewer.
	Step(ctx context.Context, keys change.Range, n int) (change.Range, error)
	// Digests returns one digest for each range: a chain if chained is set, and otherwise a sum.
	Digests(ctx context.Context, ranges []change.Range, chained bool) ([]digest.Digest, error)
	// Hashes visits each key of the ranges with the hash of its row.
	Hashes(ctx context.Context, ranges []change.Range, visit func(change.Key, uint64)) error
}
