package tableset

import (
	"context"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/state"
)

// ListAsEqual puts tables into a stream's account that need no backfill, since their copies have just their rows.
func ListAsEqual(ctx context.Context, p config.Pipeline, store *state.Stream, tables []*change.Table) error {
	l := list{pipeline: p, store: store}
	return store.Account.ChangeTables(ctx, state.TableChanges{Defined: l.describe(tables)})
}
