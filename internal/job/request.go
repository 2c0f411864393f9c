// Package job holds a job's request, states and progress, as REST, the command line and
// schedules share them. It does no I/O: package runner runs jobs, and package state stores them.
//
// Start at Request, and then read Job.
package job

import (
	"errors"
	"fmt"
	"slices"

	"github.com/freedoor/freedoor/internal/job/where"
	"github.com/freedoor/freedoor/internal/mapping/route"
)

// maxPatterns bounds the patterns of one selection.
const maxPatterns = 1000

// Selection is the rows that a job is about.
type Selection struct {
	Pipeline string   `json:"pipeline,omitempty" doc:"May be left out if only one pipeline has such tables."`
	Source   string   `json:"source,omitempty" doc:"Only this source of the pipeline."`
	Schema   string   `json:"schema,omitempty" doc:"Every table of this schema. Give this or tables."`
	Tables   []string `json:"tables,omitempty" doc:"Patterns of source tables, such as shop_*.orders_[0-15]."`
	Where    string   `json:"where,omitempty" doc:"One SQL expression over each table's own columns."`
	TimeZone string   `json:"time_zone,omitempty" doc:"The zone of where, such as +08:00 or Asia/Shanghai. By default each source's own."`
}

// Patterns returns what selects the tables.
func (s Selection) Patterns() ([]route.Pattern, error) {
	switch {
	case (s.Schema == "") == (len(s.Tables) == 0):
		return nil, errors.New(`give either a schema or tables, such as "shop" or ["shop_*.orders_*"]`)
	case s.Schema != "":
		return []route.Pattern{route.Schema(s.Schema)}, nil
	case len(s.Tables) > maxPatterns:
		return nil, fmt.Errorf("tables has more than %d patterns: use * or a number range", maxPatterns)
	}
	patterns := make([]route.Pattern, len(s.Tables))
	for i, text := range s.Tables {
		pattern, err := route.Glob(text)
		if err != nil {
			return nil, fmt.Errorf("tables: %w", err)
		}
		patterns[i] = pattern
	}
	return patterns, nil
}

// Method is how a backfill finds its rows.
type Method string

// The methods. Auto, the default, becomes one of the others when a job's tables are chosen.
const (
	Auto   Method = "auto"
	Buffer Method = "buffer"
	Range  Method = "range"
)

// Request is all that was asked of a job. Its JSON form is stored.
type Request struct {
	Selection
	Pace
	Method Method `json:"method,omitempty"`
	Repair bool   `json:"repair,omitempty"`
	// Structure changes only the verdict: the structure is compared anyway.
	Structure bool `json:"structure,omitempty" doc:"Differences of structure count in the verdict."`
	Mending
	Resync *Resync `json:"resync,omitempty" doc:"Set if freedoor ordered the job itself."`
	// Keys goes with one table, and no where.
	Keys *ChosenKeys `json:"keys,omitempty" doc:"Set if a verification is limited to the keys of a file."`
}

// Resync is a repair that a stream orders where it cannot tell what became of rows.
type Resync struct {
	Cause string `json:"cause"`
	Into  string `json:"into,omitempty" doc:"Only the tables that go into this one."`
	Shard string `json:"shard,omitempty" doc:"Only this one of them, as source:schema.table."`
	// AfterBackfills is for rows that a backfill under way may miss.
	AfterBackfills bool `json:"after_backfills,omitempty" doc:"It waits until the pipeline's backfills have ended."`
}

// OverlapCause is that of a resync for changes that may have been applied twice. The target had its rows before the
// stream did, so this resync deletes only further copies of a row that the source has.
const OverlapCause = "a start onto existing rows, in a table without a key"

// AnyDeletes is a max_deletes that no table reaches, and that JSON still keeps exact.
const AnyDeletes int64 = 1<<53 - 1

// Check returns what is wrong with a request, as far as that shows without a server.
func (r Request) Check() error {
	if !slices.Contains([]Method{"", Auto, Buffer, Range}, r.Method) {
		return fmt.Errorf("method is %.20q: use auto, buffer or range", r.Method)
	}
	if r.MaxDeletes != nil && *r.MaxDeletes < 0 {
		return errors.New("max_deletes cannot be negative: give the most rows that may be deleted, or 0 for none")
	}
	if _, err := r.Patterns(); err != nil {
		return err
	}
	if _, err := where.Parse(r.Where); err != nil {
		return err
	}
	if r.TimeZone != "" {
		if _, err := where.ParseZone(r.TimeZone); err != nil {
			return err
		}
	}
	return r.Pace.Check()
}
