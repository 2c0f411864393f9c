package backfill

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/freedoor/freedoor/internal/sink"
)

// Sizes counts the rows of several tables in one statement, each up to a limit.
func (s MySQLSource) Sizes(ctx context.Context, tables []sink.Mapping, limit int) ([]Size, error) {
	const count = "SELECT %d AS place, COUNT(*) AS found, COALESCE(MIN(fits), TRUE) AS fits" +
		" FROM (SELECT %s AS fits%s LIMIT %d) counted"
	selects := make([]string, len(tables))
	for i, m := range tables {
		t := s.table(m, "")
		selects[i] = fmt.Sprintf(count, i, "("+cmp.Or(t.fits, "TRUE")+") IS TRUE", t.all.From("TRUE"), limit)
	}
	var rows []struct {
		Place int  `db:"place"`
		Found int  `db:"found"`
		Fits  bool `db:"fits"`
	}
	err := s.db.SelectContext(ctx, &rows, strings.Join(selects, " UNION ALL "))
	sizes := make([]Size, len(tables))
	for _, row := range rows {
		sizes[row.Place] = Size{Rows: row.Found, FitsBuffer: row.Fits}
	}
	return sizes, err
}

// InsertWhole is InsertIntoBuffer for all the keys of several tables, in one statement.
func (s MySQLSource) InsertWhole(ctx context.Context, tag int, tables []sink.Mapping) error {
	selects := make([]string, len(tables))
	for i, m := range tables {
		t := s.table(m, "")
		// A UNION needs one type and one collation for its column.
		pkData := "CONVERT(CONCAT(" + t.resolver.PKData() + ") USING utf8mb4) COLLATE utf8mb4_bin"
		selects[i] = t.requestsSQL(tag, pkData, cmp.Or(t.fits, "TRUE"))
	}
	_, err := passThroughBuffer(ctx, s.db, tag, insertRequests+strings.Join(selects, " UNION ALL "))
	return err
}
