package mysql

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysqlconn"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sqlvalue"
	"github.com/freedoor/freedoor/internal/state"
)

// where is the condition for the stream's rows in the target's retl tables.
func (s *Sink) where() string {
	return " WHERE pipeline = " + sqlvalue.String(s.stream.Pipeline) + " AND source = " + sqlvalue.String(s.stream.Source)
}

// badge is the name of a lock by which a connection with this id shows that it writes for the stream.
func (s *Sink) badge(id string) string {
	return fmt.Sprintf("CONCAT('freedoor %.12x ', %s)", sha256.Sum256([]byte(strings.ToLower(s.stream.String()))), id)
}

func (s *Sink) wearBadgeSQL() string { return "DO GET_LOCK(" + s.badge("CONNECTION_ID()") + ", 0);" }

// Claim raises the epoch. That waits for any commit that an earlier holder has
// under way, even a killed one, and makes all its later ones fail, so the
// checkpoint read next is final.
func (s *Sink) Claim(ctx context.Context) (err error) {
	if s.server, err = mysqlconn.Describe(ctx, s.db); err != nil {
		return err
	}
	allowed, _ := strconv.Atoi(s.server["max_allowed_packet"])
	s.packet = min(packetBytes, allowed/4)
	if err := state.Install(ctx, s.db, state.Target); err != nil {
		return err
	}
	if _, err = s.lastEpoch(ctx, s.db); err == nil {
		err = s.dismiss(ctx)
	}
	if err == nil {
		err = mysqlconn.InTx(ctx, s.db, func(tx *sqlx.Tx) error { return s.raiseEpoch(ctx, tx) })
	}
	return mysqlconn.Explain(err, "run `freedoor doctor`")
}

// dismiss ends the connections of earlier holders. After a network fault the
// server would keep their transactions, and so their locks, for hours. An ALTER
// is left to finish.
func (s *Sink) dismiss(ctx context.Context) error {
	var ids []int64
	err := s.db.SelectContext(ctx, &ids, "SELECT id FROM information_schema.processlist WHERE IS_USED_LOCK("+s.badge("id")+") = id"+
		" AND COALESCE(info, '') NOT LIKE 'ALTER %'")
	for _, id := range ids {
		_, _ = s.db.ExecContext(ctx, "KILL ?", id) // it may have ended by itself
	}
	return err
}

// lastEpoch returns the highest epoch so far, or ErrFenced if that is another process's.
func (s *Sink) lastEpoch(ctx context.Context, q sqlx.QueryerContext) (epoch int64, err error) {
	err = sqlx.GetContext(ctx, q, &epoch, "SELECT COALESCE(MAX(epoch), 0) FROM retl.retl_fence"+s.where())
	if *s.epoch != 0 && epoch > *s.epoch {
		return 0, sink.ErrFenced
	}
	return max(epoch, *s.epoch), err
}

func (s *Sink) raiseEpoch(ctx context.Context, tx *sqlx.Tx) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO retl.retl_fence VALUES (?, ?, 0) ON DUPLICATE KEY UPDATE epoch = epoch", s.stream.Pipeline, s.stream.Source)
	if err != nil {
		return err
	}
	epoch, err := s.lastEpoch(ctx, tx)
	if err != nil {
		return err
	}
	// Set before the commit, whose answer may be lost.
	*s.epoch = epoch + 1
	_, err = tx.ExecContext(ctx, "UPDATE retl.retl_fence SET epoch = ?"+s.where(), *s.epoch)
	return err
}

// Saved reads the checkpoint.
func (s *Sink) Saved(ctx context.Context) (*change.Checkpoint, error) {
	var c change.Checkpoint
	p := &c.Position
	err := s.db.QueryRowContext(ctx, "SELECT binlog_file, binlog_offset, gtid, by_gtid, server, version, serial FROM retl.retl_position"+s.where()).
		Scan(&p.File, &p.Offset, &p.GTID, &p.ByGTID, &p.Server, &c.Version, &c.Serial)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return &c, mysqlconn.Explain(err, "run `freedoor doctor`")
}
