package job

import "time"

// The limits of what a verification keeps, beside its counts.
const (
	// MaxDetails differences of a job are kept with their values.
	MaxDetails = 10_000
	// MaxValueBytes of each value are kept.
	MaxValueBytes = 512
	// Retention is how long differences are kept, and can be repaired, after their job has ended.
	Retention = 30 * 24 * time.Hour
)

// DefaultMaxDeletes applies to a repair that gives no max_deletes.
const DefaultMaxDeletes = 1000

// Mending is how a verification repairs.
type Mending struct {
	MaxDeletes *int64 `json:"max_deletes,omitempty" doc:"If more rows than this are extra, none is deleted. By default 1000."`
}

// DifferenceKind is how the target's row for a key differs.
type DifferenceKind string

// The kinds of difference.
const (
	Missing DifferenceKind = "missing"
	Extra   DifferenceKind = "extra"
	Changed DifferenceKind = "changed"
)

// Differences counts rows that differ.
type Differences struct {
	Missing int64 `json:"missing" doc:"Only the source has them."`
	Extra   int64 `json:"extra" doc:"Only the target has them."`
	Changed int64 `json:"changed"`
}

// Total counts all kinds.
func (d Differences) Total() int64 { return d.Missing + d.Extra + d.Changed }

// Count adds one.
func (d *Differences) Count(kind DifferenceKind) {
	switch kind {
	case Missing:
		d.Missing++
	case Extra:
		d.Extra++
	case Changed:
		d.Changed++
	}
}

// Findings is what a verification has found, in one table or in all.
type Findings struct {
	Differences Differences `json:"differences"`
	Repaired    int64       `json:"repaired" doc:"Rows that were mended, and then found equal."`
}

func (f *Findings) add(other *Findings) {
	f.Differences.Missing += other.Differences.Missing
	f.Differences.Extra += other.Differences.Extra
	f.Differences.Changed += other.Differences.Changed
	f.Repaired += other.Repaired
}

// Remaining counts the differences that have not been repaired.
func (f *Findings) Remaining() int64 {
	if f == nil {
		return 0
	}
	return f.Differences.Total() - f.Repaired
}

// Difference is the evidence for one key.
type Difference struct {
	ID       int64             `json:"id"`
	Source   string            `json:"source"`
	Table    string            `json:"table"`
	Kind     DifferenceKind    `json:"kind" enum:"missing,extra,changed"`
	Key      map[string]string `json:"key"`
	Columns  []ColumnValues    `json:"columns" doc:"Those that differ; all, if a side has no row."`
	Repaired bool              `json:"repaired"`
}

// ColumnValues is one column on both sides. A value is nil if it is NULL, or its side has no row.
type ColumnValues struct {
	Name   string  `json:"name"`
	Source *string `json:"source" doc:"base64 if binary. A long value is cut to the part around the first difference, with … for the rest."`
	Target *string `json:"target"`
}
