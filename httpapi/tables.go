package httpapi

import (
	"context"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/account"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/pkresolver"
)

type followedTable struct {
	Source         string     `json:"source"`
	Table          string     `json:"table"`
	Quoted         string     `json:"quoted" doc:"The table in backticks: a pattern for it, whatever its name holds."`
	Into           string     `json:"into"`
	Key            []string   `json:"key" doc:"The key's columns, in the order of PK_DATA."`
	LastBackfilled *time.Time `json:"last_backfilled" doc:"When a backfill with no where last finished the table."`
	LastVerified   *time.Time `json:"last_verified" doc:"When a verification with no where last finished the table."`
	LastChange     *time.Time `json:"last_change" doc:"When the source logged the last of rows.live."`
	Rows           tableRows  `json:"rows" doc:"What the pipeline's present holder has put on the target."`

	Incomplete *account.IncompleteTable `json:"incomplete,omitempty" doc:"Why the table is known to be incomplete, if it is."`
}

type tableRows struct {
	Live       int64 `json:"live" doc:"Changes from the binlog."`
	Requested  int64 `json:"requested"`
	Backfilled int64 `json:"backfilled"`
	Repaired   int64 `json:"repaired"`
}

// tableJob is a kind of job on one table.
type tableJob struct {
	source string
	table  change.TableName
	kind   job.Kind
}

func (h pipelineHandlers) listTables(
	ctx context.Context, held *pipeline.Pipeline, _ struct{},
) (*reply[list[followedTable]], error) {
	p, err := h.dispatcher.pipeline(held.Name)
	if err != nil {
		return nil, err
	}
	jobs, err := h.store.Jobs.LastByTable(ctx, p.Name)
	if err != nil {
		return nil, problemOf(err)
	}
	last := map[tableJob]*time.Time{}
	for _, j := range jobs {
		last[tableJob{j.Source, change.TableName{Schema: j.Schema, Name: j.Name}, j.Kind}] = &j.Time
	}
	described, err := p.Incomplete(ctx)
	if err != nil {
		return nil, problemOf(err)
	}
	incomplete := map[account.Place]*account.IncompleteTable{}
	for _, t := range described {
		incomplete[t.Place] = &t
	}
	all := list[followedTable]{Items: []followedTable{}}
	for _, stream := range p.Streams() {
		tables, err := stream.Tables(ctx)
		if err != nil {
			return nil, problemOf(err)
		}
		tallies := stream.Tallies()
		for _, m := range tables {
			name := m.Source.Name
			lastJob := func(kind job.Kind) *time.Time {
				return last[tableJob{stream.Name(), name, kind}]
			}
			t := followedTable{
				Source:         stream.Name(),
				Table:          name.String(),
				Quoted:         name.Quoted(),
				Into:           m.Into.String(),
				LastBackfilled: lastJob(job.Backfill),
				LastVerified:   lastJob(job.Verification),
			}
			t.Incomplete = incomplete[account.Place{Source: stream.Name(), TableName: name}]
			tally := tallies[name]
			t.Rows = tableRows{
				Live:       tally.Live,
				Requested:  tally.Requested,
				Backfilled: tally.Backfilled,
				Repaired:   tally.Repaired,
			}
			if !tally.LastChange.IsZero() {
				t.LastChange = new(tally.LastChange.UTC())
			}
			t.Key = []string{}
			for _, c := range pkresolver.New(m.Source, m.ColumnOrder).Columns() {
				t.Key = append(t.Key, c.Name)
			}
			all.Items = append(all.Items, t)
		}
	}
	return &reply[list[followedTable]]{all}, nil
}
