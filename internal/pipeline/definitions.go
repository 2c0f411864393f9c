package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/freedoor/freedoor/internal/binlog"
	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
)

// This file is about what the source's binlog leaves out by its settings: schema changes, and whole schemas.

const (
	// checkPause is the least time between two regular checks of the table definitions.
	checkPause = 10 * time.Second
	// checkRest is how many times its own duration the source rests from a check, which makes one of many tables rare.
	checkRest = 100
)

// checkRegularly compares the stream's table definitions with the source's until ctx ends.
func (s *Stream) checkRegularly(ctx context.Context, checker *binlog.Checker) {
	defer s.checker.Store(nil)
	for {
		result, err := checker.CheckAll(ctx, s.follows())
		if err != nil && ctx.Err() == nil {
			s.log.Warn("the table definitions could not be checked against the source's", "error", err)
		}
		select {
		case <-time.After(max(checkPause, checkRest*result.Reading)):
		case <-ctx.Done():
			return
		}
	}
}

// CheckDefinitions compares the definitions of some tables with the source's, and returns once the stream goes by
// the source's. A stream between sessions is not checked, since each session begins with a check.
func (s *Stream) CheckDefinitions(ctx context.Context, tables []change.TableName) error {
	checker := s.checker.Load()
	if checker == nil || len(tables) == 0 {
		return nil
	}
	result, err := checker.Check(ctx, tables)
	if err != nil || !result.Adopted {
		return err
	}
	door, err := s.Door()
	if err != nil {
		return err
	}
	return door.Flush(ctx)
}

// flushChecked is flush for all that the source has done so far, also to table definitions without logging it.
func (s *Stream) flushChecked(ctx context.Context, since time.Time) error {
	return poll(ctx, func() (bool, error) {
		// The flush comes first, so that no logged change can hide one that was not.
		if err := s.flush(ctx, since); err != nil {
			return false, err
		}
		checker := s.checker.Load()
		if checker == nil {
			return false, nil
		}
		_, err := checker.CheckAll(ctx, s.follows())
		if mysqlconn.Refused(err) {
			return false, mysqlconn.Explain(err, "run `freedoor doctor`")
		}
		if err != nil { // the stream reports a source that is down
			return false, nil //nolint:nilerr // see above
		}
		return true, s.flush(ctx, since) // also for what a regular check has just adopted
	})
}

// checkFilter refuses the tables of which the source's binlog filters hide the rows, or the cascades
// into them. The resyncs that it orders make up for the rows that were missed, once that is cured.
func (s *session) checkFilter(ctx context.Context, tables []*change.Table) error {
	filter, err := s.binlog.Filter(ctx)
	if err != nil {
		return err
	}
	var refusal error
	for _, table := range tables {
		if table == nil { // it has been dropped
			continue
		}
		schemas := []string{table.Name.Schema}
		for _, key := range table.ForeignKeys {
			if key.OnDelete != "" || key.OnUpdate != "" {
				schemas = append(schemas, key.Parent.Schema)
			}
		}
		hidden := slices.IndexFunc(schemas, func(schema string) bool { return !filter.Logs(schema) })
		if hidden < 0 || table.Name.Schema == change.RetlSchema && s.source.ReadOnly {
			continue
		}
		if refusal == nil {
			refusal = fault.New("change binlog-do-db or binlog-ignore-db in the source's configuration file and restart it, or leave the table out with except",
				"the source keeps the schema %s out of its binlog", schemas[hidden]).In(table.Name)
		}
		m, err := s.route(table)
		if err == nil && m != nil {
			err = s.resync(ctx, job.Resync{Cause: "a filter of the binlog"}, sink.Doubt{Mapping: *m, Extra: true})
		}
		if err != nil {
			return err
		}
	}
	return refusal
}
