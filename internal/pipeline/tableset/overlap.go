package tableset

import (
	"context"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/mysql/lookup"
	"github.com/freedoor/freedoor/internal/sink"
)

// resyncOverlaps orders the resync of each table without a key that is new to the stream, and whose target has rows.
// Those may come from a dump that is newer than the stream's position. Each change in between is then applied twice,
// which only a key makes harmless. A resync begins with a mark, so it compares after all those changes.
//
// It must come before the tables are listed in the account, after which they are no longer new.
func resyncOverlaps(ctx context.Context, c Config, mappings []sink.Mapping) error {
	needsKey := func(m sink.Mapping) bool { return m.Keeps() || m.Transformed() || m.SharesKeys() }
	mappings = slices.DeleteFunc(slices.Clone(mappings), func(m sink.Mapping) bool {
		return !m.Source.Keyless() || needsKey(m)
	})
	if len(mappings) == 0 || c.Target.MySQL == nil || c.Pipeline.NoFollow || c.Pipeline.TwoWay.On() {
		return nil
	}
	listed, err := c.Store.Account.Tables(ctx)
	if err != nil {
		return err
	}
	if len(listed) == 0 && c.Roster.Source.Start.IsZero() { // no dump is newer than a first start at the present
		return nil
	}
	listedInto := map[change.TableName]string{}
	for _, t := range listed {
		listedInto[t.TableName] = t.Into
	}
	mappings = slices.DeleteFunc(mappings, func(m sink.Mapping) bool {
		return listedInto[m.Source.Name] == m.Into.String()
	})
	intos := make([]change.TableName, len(mappings))
	for i, m := range mappings {
		intos[i] = m.Into
	}
	found, err := c.Target.Tables.Survey(ctx, intos)
	if err != nil {
		return err
	}
	for _, m := range mappings {
		if found[m.Into] != lookup.HasRows && found[m.Into] != lookup.Unread {
			continue
		}
		const message = "the table has no key, and its target has rows that changes may add again, so it is resynced"
		c.Log.Warn(message, "table", m.Source.Name)
		resync := job.Resync{Cause: job.OverlapCause}
		if err := c.Resyncs.Table(ctx, resync, sink.ResyncRequest{Mapping: m, Extra: true}); err != nil {
			return err
		}
	}
	return nil
}
