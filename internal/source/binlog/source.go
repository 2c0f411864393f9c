package binlog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/catalog"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
)

// cureGap is the cure when the changes after a position cannot be read.
var cureGap = fault.Textf("run %s, which goes on from the present and repairs the target", fault.Recover)

// cureSkip is the cure when only one table's changes cannot.
var cureSkip = fault.Textf("run %s, which goes on and repairs the table", fault.Skip)

// Source is one server, as it was when Connect described it. It answers questions about the binlog's positions,
// and is safe for concurrent use.
type Source struct {
	endpoint endpoint.Endpoint
	db       *sqlx.DB
	server   mysqlconn.Server
	dialect  catalog.Server
	// clockOffset is how far the server's clock is ahead of ours.
	clockOffset time.Duration
	// fenceComment, unless it is nil, gives what marks the RENAMEs that are passed over.
	fenceComment func() string
}

// Connect describes the server that db leads to.
func Connect(ctx context.Context, at endpoint.Endpoint, db *sqlx.DB) (*Source, error) {
	server, err := mysqlconn.Describe(ctx, db)
	if err != nil {
		return nil, err
	}
	dialect, err := catalog.ReadServer(ctx, db)
	if err != nil {
		return nil, err
	}
	var micros int64
	if err := db.GetContext(ctx, &micros, "SELECT CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS SIGNED)"); err != nil {
		return nil, err
	}
	clockOffset := time.Until(time.UnixMicro(micros))
	return &Source{endpoint: at, db: db, server: server, dialect: dialect, clockOffset: clockOffset}, nil
}

// Server returns the server's variables.
func (s *Source) Server() mysqlconn.Server { return s.server }

// flavorOf returns go-mysql's name for a kind of server.
func flavorOf(server mysqlconn.Server) string {
	if server.MariaDB() {
		return mysql.MariaDBFlavor
	}
	return mysql.MySQLFlavor
}

// status returns the file, offset, do-db and ignore-db, and on MySQL the executed GTIDs.
func (s *Source) status(ctx context.Context) (status change.Row, err error) {
	statement := "SHOW MASTER STATUS"
	if !s.server.MariaDB() && s.server.Version() >= 80200 {
		statement = "SHOW BINARY LOG STATUS"
	}
	err = sqlvalue.Scan(ctx, s.db, statement, func(row change.Row) bool {
		status = row
		return false
	})
	if err == nil && status == nil {
		return nil, fault.SourceSettings.Cause("%s writes no binlog", s.endpoint.Addr).Cure("start it with --log-bin")
	}
	return status, mysqlconn.Explain(err, "switch the source's binlog on")
}

// Filter is a server's binlog-do-db and binlog-ignore-db. Its zero value logs every schema.
type Filter struct{ only, ignored []string }

// Logs reports whether the rows of a schema get into the binlog.
func (f Filter) Logs(schema string) bool {
	if len(f.only) > 0 {
		return slices.Contains(f.only, schema)
	}
	return !slices.Contains(f.ignored, schema)
}

// Filter returns the server's, which only a restart changes.
func (s *Source) Filter(ctx context.Context) (Filter, error) {
	status, err := s.status(ctx)
	if err != nil {
		return Filter{}, err
	}
	only, ignored := status[2].Text, status[3].Text
	if s.dialect.LowerCaseTableNames == 1 {
		only, ignored = strings.ToLower(only), strings.ToLower(ignored)
	}
	comma := func(r rune) bool { return r == ',' }
	return Filter{strings.FieldsFunc(only, comma), strings.FieldsFunc(ignored, comma)}, nil
}

// zoneOffset returns the offset that one of the server's time zones had at a time, or "" if it has no such zone.
func (s *Source) zoneOffset(ctx context.Context, zone string, at time.Time) (string, error) {
	utc := at.UTC().Format(time.DateTime)
	var seconds sql.NullInt32
	const query = "SELECT TIMESTAMPDIFF(SECOND, ?, CONVERT_TZ(?, '+00:00', ?))"
	err := s.db.GetContext(ctx, &seconds, query, utc, utc, zone)
	if err != nil || !seconds.Valid {
		return "", err
	}
	return at.In(time.FixedZone("", int(seconds.Int32))).Format("-07:00"), nil
}

// Present returns the end of the binlog.
func (s *Source) Present(ctx context.Context) (change.Position, error) {
	status, err := s.status(ctx)
	if err != nil {
		return change.Position{}, err
	}
	offset, err := strconv.ParseUint(status[1].Text, 10, 64)
	at := change.Position{
		File:   status[0].Text,
		Offset: offset,
		ByGTID: s.server.HasGTID(),
		Server: s.server.Identity(),
	}
	switch {
	case err != nil || !at.ByGTID:
	case s.server.MariaDB():
		err = s.db.GetContext(ctx, &at.GTID, "SELECT @@global.gtid_binlog_pos")
	default:
		at.GTID = strings.ReplaceAll(status[4].Text, "\n", "")
	}
	return at, err
}

// Check makes sure that a position is one of this server's. A server would
// serve any file and offset, and ignores GTIDs that it has never seen.
func (s *Source) Check(ctx context.Context, from change.Position) error {
	present, err := s.Present(ctx)
	if err != nil {
		return err
	}
	cure := fault.Textf("point the source's URL back at the server that was followed, or %s", cureGap)
	if !from.ByGTID {
		if from.Server != present.Server || compareFiles(from, present) > 0 {
			return fault.SourceReplaced.
				Cause("the position %s is not in the binlog of %s: this is another server, or its binlog was reset",
					from, s.endpoint.Addr).
				CuredBy(cure)
		}
		return nil
	}
	if !present.ByGTID {
		return fault.SourceSettings.
			Cause("the position is a GTID set, but %s has GTIDs switched off", s.endpoint.Addr).
			Cure("set gtid_mode=ON again, or %s", cureGap)
	}
	within, err := s.reached(present, from)
	if err == nil && !within {
		return fault.SourceReplaced.
			Cause("%s lacks transactions of the position %s: it has executed %q", s.endpoint.Addr, from, present.GTID).
			CuredBy(cure)
	}
	return err
}

// reached reports whether at is goal or later.
func (s *Source) reached(at, goal change.Position) (bool, error) {
	if !at.ByGTID || !goal.ByGTID {
		return compareFiles(at, goal) >= 0, nil
	}
	have, err := parseGTID(s.server, at.GTID)
	if err != nil {
		return false, err
	}
	want, err := parseGTID(s.server, goal.GTID)
	return err == nil && have.Contain(want), err
}

func parseGTID(server mysqlconn.Server, text string) (mysql.GTIDSet, error) {
	set, err := mysql.ParseGTIDSet(flavorOf(server), text)
	if err != nil {
		return nil, fault.StartInvalid.
			Cause("%q is no GTID set of %s: %w", text, flavorOf(server), err).
			Cure("give a GTID set in this server's own form")
	}
	return set, nil
}

// compareFiles orders places in one server's binlog. File numbers outgrow their six digits.
func compareFiles(a, b change.Position) int {
	return cmp.Or(cmp.Compare(len(a.File), len(b.File)), cmp.Compare(a.File, b.File), cmp.Compare(a.Offset, b.Offset))
}

// Probe makes sure that the binlog can be read from a position.
func (s *Source) Probe(ctx context.Context, from change.Position) error {
	if err := s.Check(ctx, from); err != nil {
		return err
	}
	// The server sends nothing but an error if it has purged what follows.
	err := s.dumper().dump(ctx, from, func([]byte) error { return errStopReading })
	if !errors.Is(err, errStopReading) {
		return err
	}
	return nil
}

func (s *Source) dumper() dumper { return dumper{endpoint: s.endpoint, server: s.server} }
