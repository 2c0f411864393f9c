package cutover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/wait"
)

// quietPeriod is how long no table may change, if the user has stopped the writes.
const quietPeriod = time.Second

// fence takes the tables from the application, all in one statement. That waits for the transactions that have used
// them, so every write to them is before it in the binlog.
func (s *server) fence(ctx context.Context, tables []change.TableName) error {
	return s.rename(ctx, tables, fencedNames(tables))
}

// unfence gives fenced tables their names back.
func (s *server) unfence(ctx context.Context, tables []change.TableName) error {
	return s.rename(ctx, fencedNames(tables), tables)
}

// unfenceRest is unfence for tables of which any may have its name already. One whose name has been taken meanwhile
// does not hold up the others.
func (s *server) unfenceRest(ctx context.Context, tables []change.TableName) error {
	fenced, err := s.stillFenced(ctx, tables)
	if err != nil {
		return err
	}
	taken, err := s.existing(ctx, fenced)
	if err != nil {
		return err
	}
	free := slices.DeleteFunc(fenced, func(table change.TableName) bool { return slices.Contains(taken, table) })
	if err := s.unfence(ctx, free); err != nil || len(taken) == 0 {
		return err
	}
	return s.breachError(taken)
}

// stillFenced returns those of the tables that exist under their fenced names.
func (s *server) stillFenced(ctx context.Context, tables []change.TableName) ([]change.TableName, error) {
	exists, err := lookup.Existing(ctx, s.reads, s.variables, fencedNames(tables))
	if err != nil {
		return nil, err
	}
	isOpen := func(table change.TableName) bool { return !exists(route.Fenced(table)) }
	return slices.DeleteFunc(slices.Clone(tables), isOpen), nil
}

func (s *server) rename(ctx context.Context, from, to []change.TableName) error {
	if len(from) == 0 {
		return nil
	}
	pairs := make([]string, len(from))
	for i := range from {
		pairs[i] = from[i].Quoted() + " TO " + to[i].Quoted()
	}
	return s.execLocking(ctx, "RENAME TABLE "+s.comment+" "+strings.Join(pairs, ", "), from)
}

// awaitWriters returns once every transaction that has written to the tables has ended.
func (s *server) awaitWriters(ctx context.Context, tables []change.TableName) error {
	if len(tables) == 0 {
		return nil
	}
	// InnoDB takes its own lock only outside autocommit. That one also waits for a prepared XA transaction.
	if err := s.exec(ctx, "SET autocommit = 0"); err != nil {
		return err
	}
	if err := s.execLocking(ctx, "LOCK TABLES "+joinQuoted(tables, " READ, ")+" READ", tables); err != nil {
		return err
	}
	if err := s.exec(ctx, "UNLOCK TABLES"); err != nil {
		return err
	}
	return s.exec(ctx, "SET autocommit = 1")
}

// checkQuiet takes the place of the fence for a user who has stopped the writes. It drains the stream too.
func checkQuiet(ctx context.Context, s *server, stream *pipeline.Stream, tables []change.TableName) error {
	if err := stream.AwaitPresent(ctx); err != nil {
		return err
	}
	before := stream.Tallies()
	if err := wait.Sleep(ctx, quietPeriod); err != nil {
		return err
	}
	if err := s.awaitWriters(ctx, tables); err != nil {
		return err
	}
	if err := stream.AwaitPresent(ctx); err != nil {
		return err
	}
	var written []change.TableName
	for table, counts := range stream.Tallies() {
		if counts.Live != before[table].Live {
			written = append(written, table)
		}
	}
	if len(written) == 0 {
		return nil
	}
	const format = "something still writes to %s on %s. Cure: stop that, or leave out --fence none"
	return fmt.Errorf(format, nameSome(written), s.at.Addr)
}

// allowDropSQL lets MySQL 5.7 and MariaDB drop tables that refer to each other. It leaves the checks on while a table
// that has stayed refers to a fenced one, since it would take no row once its parent is gone.
const allowDropSQL = "SET foreign_key_checks = EXISTS (SELECT 1 FROM information_schema.key_column_usage" +
	" WHERE referenced_table_name LIKE '%fenced' AND table_name NOT LIKE '%fenced');"

// dropSQL returns the statements that remove the tables which a switch has fenced.
func dropSQL(made journal.Switch) string {
	var statements []string
	for _, old := range made.From {
		if made.Fence == journal.ByRename && len(old.Moves) > 0 {
			tables := joinQuoted(fencedNames(oldNames(old)), ", ")
			statements = append(statements, "-- On "+old.Address, allowDropSQL, "DROP TABLE IF EXISTS "+tables+";")
		}
	}
	return strings.Join(statements, "\n")
}
