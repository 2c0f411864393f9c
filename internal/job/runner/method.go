package runner

import (
	"context"

	"github.com/freedoor/freedoor/backfill"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
)

const (
	// bufferRows is the largest job that method auto sends through retl_buffer. Each of its rows costs
	// the source an insert and a delete, and every replica replays both.
	bufferRows = 100_000
	// surelyLarge is an estimate that needs no count.
	surelyLarge = 10 * bufferRows
)

// plannedTable is a table's part of a new job, and what is known of it besides.
type plannedTable struct {
	job.Table
	mapping sink.Mapping
	extent  lookup.Extent
}

// chooseMethods gives each table of a backfill its method. planned has the tables of each of the sources.
func chooseMethods(ctx context.Context, requested job.Method, sources []candidate, planned [][]plannedTable) error {
	auto := requested != job.Buffer && requested != job.Range
	if auto {
		var err error
		requested, err = methodBySize(ctx, sources, planned)
		if err != nil {
			return err
		}
	}
	for i, c := range sources {
		for n := range planned[i] {
			t := &planned[i][n]
			method := requested
			if auto && t.mapping.ColumnOrder { // Otter is near, and may need to see the keys
				method = job.Buffer
			}
			backfill.ChooseMethod(&t.Table, t.mapping, method, c.session.ReadOnly)
		}
	}
	return nil
}

// methodBySize counts the rows of a job that seems small, since statistics can be stale or missing.
func methodBySize(ctx context.Context, sources []candidate, planned [][]plannedTable) (job.Method, error) {
	var estimate int64
	extents := make([][]lookup.Extent, len(sources))
	for i, tables := range planned {
		for _, t := range tables {
			estimate += t.RowsTotal
			extents[i] = append(extents[i], t.extent)
		}
	}
	if estimate > surelyLarge {
		return job.Range, nil
	}
	var left int64 = bufferRows
	for i, c := range sources {
		rows, err := lookup.CountUpTo(ctx, c.session.Source, extents[i], left+1)
		left -= rows
		switch {
		case mysqlconn.Contended(err), mysqlconn.Refused(err): // a table is locked or gone, and range suits any size
			return job.Range, nil
		case err != nil:
			return "", err
		case left < 0:
			return job.Range, nil
		}
	}
	return job.Buffer, nil
}
