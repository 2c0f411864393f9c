package backfill

import (
	"context"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/pace"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/retl"
	"github.com/freedoor/freedoor/retl/recount"
)

// Stream copies one source into the target.
type Stream interface {
	pace.Source
	// Open fails while the stream is not following its source.
	Open(ctx context.Context) (Session, error)
	// AwaitChunks returns when a job has at most so many chunks in the stream's queue. It calls
	// progressed whenever there have become fewer, and at the end.
	AwaitChunks(ctx context.Context, job int64, most int, progressed func() error) error
	// LookupError turns the cause of a failing look-up into an error after which a job tries again.
	LookupError(cause error) error
}

// Session is the parts of a stream that are replaced when it reconnects.
type Session struct {
	Door   Door
	Source Source
	// BeforeTable is called before a table's first step. It may be nil.
	BeforeTable func(ctx context.Context, table sink.Mapping) error
}

// Door is what a backfill uses of package retl, which describes each method.
type Door interface {
	Table(name change.TableName) (sink.Mapping, bool)
	SetAside(name change.TableName) error
	Flush(ctx context.Context) error
	Wake()
	Workers() int
	BackOff()
	Recount(ctx context.Context, job int64, order recount.Order) error
	Failures(job int64) map[change.TableName]error
	ExplainError(ctx context.Context, table *change.Table, err error, cure fault.Phrase) error
}

// Source is a source's server. MySQLSource is the real one.
type Source interface {
	// ReadOnly reports whether nothing may be written to it, not even to retl_buffer.
	ReadOnly() bool
	// Table returns one definition of a table. where is the job's SQL condition, or empty.
	Table(m sink.Mapping, where string) SourceTable
	// Sizes counts the rows of each table, up to a limit.
	Sizes(ctx context.Context, tables []sink.Mapping, limit int) ([]Size, error)
	// InsertWhole requests all the keys of some tables through retl_buffer, with tag as their TABLE_ID.
	InsertWhole(ctx context.Context, tag int, tables []sink.Mapping) error
}

// SourceTable is the keys of one table of a source.
type SourceTable interface {
	// Open lists the keys above after by an index, if that is cheaper than to go through them all.
	Open(ctx context.Context, narrow lookup.Narrow, after *[]byte) (lookup.Access, error)
	// Last returns the highest key, or nil if there are no rows.
	Last(ctx context.Context) (*[]byte, error)
	// Step returns the first part of a range that has n rows, or the whole range if it has fewer.
	// It ignores the condition, so that a step's cost does not depend on how many rows meet that.
	Step(ctx context.Context, keys change.Range, n int) (Step, error)
	// FitsBuffer reports whether PK_DATA can hold every key of a step whose row meets the condition.
	FitsBuffer(ctx context.Context, step Step) (bool, error)
	// InsertIntoBuffer requests those keys through retl_buffer, with tag as their TABLE_ID, and counts them.
	InsertIntoBuffer(ctx context.Context, tag int, step Step) (int, error)
}

// Step is a part of a table's keys.
type Step struct {
	Keys change.Range
	// Listed, unless it is empty, has the only ones of those keys whose rows may meet the condition.
	Listed []change.Key
	Rows   int
	// More is false if the step reaches the end of the range.
	More bool
}

// Store keeps the progress of one stream's tables. Package state describes each method.
type Store interface {
	Advance(ctx context.Context, job int64, table *job.Table, chunks []retl.Chunk) error
	AdvanceAll(ctx context.Context, job int64, tables []*job.Table, chunks []retl.Chunk) error
	SaveRowsDone(ctx context.Context, job int64, table *job.Table) error
	CloseTables(ctx context.Context, job int64) error
}
