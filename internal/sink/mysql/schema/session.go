package schema

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/mysqlconn"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sink/mysql/lockwait"
	"github.com/freedoor/freedoor/internal/sink/mysql/sqltx"
	"github.com/freedoor/freedoor/internal/sink/mysql/trashbin"
	"github.com/freedoor/freedoor/internal/wait"
)

const (
	// maxRetryDelay is the most time between two tries of a step.
	maxRetryDelay  = 4 * time.Second
	maxLockTimeout = time.Minute
)

// ddlSession is a connection that holds the target's lock on schema changes. That orders the
// streams which share a table, and outlasts a killed process for as long as its statement does.
type ddlSession struct {
	config Config
	conn   *sqlx.Conn
	policy sink.DDLPolicy
	// adapter is nil for a journal that an earlier session has left.
	adapter *adapter
}

func openDDLSession(ctx context.Context, config Config, policy sink.DDLPolicy) (*ddlSession, error) {
	conn, err := config.Target.DB.Connx(ctx)
	if err != nil {
		return nil, err
	}
	s := &ddlSession{config: config, conn: conn, policy: policy}
	if err := s.lock(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *ddlSession) lock(ctx context.Context) error {
	const getLock = "SELECT GET_LOCK('" + lockwait.AlterationLock + "', 10)"
	var locked bool
	if err := s.conn.GetContext(ctx, &locked, s.config.Target.Checkpoints.TakeOwnerLockSQL()+getLock); err != nil {
		return err
	}
	if !locked {
		return errors.New("waiting for an earlier schema change on the target to end")
	}
	return nil
}

// close ends the connection, and with it the lock and the settings.
func (s *ddlSession) close() { mysqlconn.Discard(s.conn) }

// run runs a journal's steps, and then saves its checkpoint.
func (s *ddlSession) run(ctx context.Context, j *journal) error {
	for len(j.Steps) > 0 {
		next := j.Steps[0]
		if err := s.applySettings(ctx, j); err != nil {
			return err
		}
		refusal, err := s.runStep(ctx, j)
		if err != nil {
			return err
		}
		j.Before = ""
		if next.Misfits != nil && brokenByRows(refusal) {
			j.Steps[0].Misfits = nil
			j.Steps = slices.Concat(next.Misfits, j.Steps)
			continue
		}
		clearing, err := s.clearWay(ctx, next, refusal)
		if err != nil {
			return err
		}
		if len(clearing) > 0 {
			j.Steps = slices.Concat(clearing, j.Steps)
			continue
		}
		relaxed, err := s.adapter.relax(ctx, &j.Steps[0], refusal, s.policy)
		if err != nil {
			return err
		}
		switch {
		case relaxed:
			continue
		case refusal == nil:
			j.Begun = j.Begun || next.Need == essential
			if err := s.config.recordChanges(ctx, next.Table, next.Changes); err != nil {
				return err
			}
		case next.Else != nil:
			j.Steps = slices.Concat([]step{next}, next.Else, j.Steps[1:])
		case next.Need != quiet && !next.alreadyDone(refusal):
			if err := s.policy.Refused(ctx, next.fault(refusal, j.Begun), next.Need == essential); err != nil {
				suspendErr := s.suspend(ctx, j)
				return errors.Join(err, suspendErr)
			}
		}
		j.Steps = j.Steps[1:]
	}
	return deleteJournal(ctx, s.config.Target, j.Then)
}

// suspend leaves an alteration that has stopped. If no essential step has run, it
// is planned again next time, by what a DBA has made of the target meanwhile.
func (s *ddlSession) suspend(ctx context.Context, j *journal) error {
	if !j.Begun {
		return deleteJournal(ctx, s.config.Target, nil)
	}
	return saveJournal(ctx, s.config.Target, j)
}

// runStep tries the first step until it gets its locks.
func (s *ddlSession) runStep(ctx context.Context, j *journal) (refusal, err error) {
	defer s.config.LockWaits.EndRetries()
	began := time.Now()
	lockTimeout := sqltx.DDLLockTimeout
	delay := wait.Backoff{First: sqltx.DDLLockTimeout, Max: maxRetryDelay}
	for {
		var thread int64
		setup := fmt.Sprintf("SET lock_wait_timeout = %d; SELECT CONNECTION_ID()", lockTimeout/time.Second)
		if err := s.conn.GetContext(ctx, &thread, setup); err != nil {
			return nil, err
		}
		tried := time.Now()
		refusal, err = s.tryStep(ctx, j)
		if !mysqlconn.Contended(err) {
			return refusal, err
		}
		// An ALTER needs its lock once more at its end. If it has lost a long rebuild there, it waits longer next time.
		lockTimeout = min(max(time.Since(tried)/10, sqltx.DDLLockTimeout), maxLockTimeout)
		if table, first := s.config.LockWaits.NoteRetry(thread, j.Steps[0].SQL, began); first {
			s.config.Log.Warn("a schema change waits for a lock on the target, and is tried again", "table", table)
		}
		if err := delay.Sleep(ctx); err != nil {
			return nil, err
		}
	}
}

// tryStep runs the first step, unless its table shows that it has run.
func (s *ddlSession) tryStep(ctx context.Context, j *journal) (refusal, err error) {
	next := j.Steps[0]
	if next.SQL == "" {
		return nil, nil
	}
	err = s.fillTrash(ctx, j)
	if errors.Is(err, trashbin.ErrNotKept) {
		return err, nil
	}
	if err != nil {
		return nil, err
	}
	digest, err := s.digest(ctx, next.Watch)
	if err != nil {
		return nil, err
	}
	if j.Before != "" && j.Before != digest {
		return nil, nil
	}
	statement, err := s.keepingIndexes(ctx, next)
	if err != nil {
		return nil, err
	}
	j.Before = digest
	if err := saveJournal(ctx, s.config.Target, j); err != nil {
		return nil, err
	}
	s.config.Log.Info("altering the target", "statement", fmt.Sprintf("%.300s", statement))
	_, err = s.conn.ExecContext(ctx, s.config.Channel.Sign(statement))
	if mysqlconn.Refused(err) {
		return err, nil
	}
	if mysqlconn.Contended(err) { // it has not run, whatever a DBA makes of the table before the next try
		j.Before = ""
		if err := saveJournal(ctx, s.config.Target, j); err != nil {
			return nil, err
		}
	}
	return nil, err
}

// digest hashes a table's definition, which is empty for the zero name and for a missing table.
func (s *ddlSession) digest(ctx context.Context, table change.TableName) (string, error) {
	var shown string
	if table.Name != "" {
		var err error
		shown, err = showCreate(ctx, s.conn, table)
		if err != nil && !mysqlconn.Refused(err) {
			return "", err
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(localOptions.ReplaceAllString(shown, "")))), nil
}

// fillTrash puts the rows that the first step removes into the trash, unless the step has been tried.
// The journal is stored first, so that whoever goes on with it finds the same entry by its token.
func (s *ddlSession) fillTrash(ctx context.Context, j *journal) error {
	removal := j.Steps[0].Keep
	if removal == nil || j.Before != "" || s.config.Trash.Retention == 0 {
		return nil
	}
	if err := saveJournal(ctx, s.config.Target, j); err != nil {
		return err
	}
	mayRename := !s.config.Channel.On() // the other side of a pair would not know the rename for our own
	keepErr := s.config.Trash.Keep(ctx, s.conn, *removal, mayRename)
	// Keep has changed the connection's settings, even if it has failed.
	if _, err := s.conn.ExecContext(ctx, sqltx.UTCSQL); err != nil {
		return err
	}
	if err := s.applySettings(ctx, j); err != nil {
		return err
	}
	return keepErr
}

// applySettings gives the connection the settings that the statement had on the source, for a journal's first step.
func (s *ddlSession) applySettings(ctx context.Context, j *journal) error {
	from := j.Settings
	mode := sqlMode(s.config.Target.Server(), from, j.Lax && !j.Steps[0].Strict)
	timestamps := timestampsSQL(from != nil && from.ImplicitTimestamps)
	_, err := s.conn.ExecContext(ctx, "SET sql_mode = "+mysqlconn.ModeSQL(mode)+";"+timestamps)
	if err != nil && !refusesTimestampsSQL(err) {
		return err
	}
	if from == nil {
		return nil
	}
	// A name also knows summer time, but the target may lack it. SYSTEM would be the target's own zone.
	for _, zone := range []string{from.TimeZone, from.Offset} {
		if zone == "" || zone == "SYSTEM" {
			continue
		}
		_, err := s.conn.ExecContext(ctx, "SET time_zone = "+sqlvalue.String(zone))
		if mysqlconn.Number(err) != gomysql.ER_UNKNOWN_TIME_ZONE {
			return err
		}
	}
	return nil
}
