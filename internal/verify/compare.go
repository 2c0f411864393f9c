package verify

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
)

// maxRangeRows bounds the memory for a range of a target that cannot set its end.
const maxRangeRows = 200_000

// step returns the next range in which no shard has more than each rows, and the
// target not many more than all. The last is open, so rows beyond the source's
// highest key are seen.
func (u *unit) step(ctx context.Context, after *[]byte, each, all int) (keys change.Range, err error) {
	keys.After = after
	for _, s := range u.shards {
		if keys, _, err = s.all.Step(ctx, s.db, keys, each); err != nil {
			return keys, err
		}
	}
	if u.sameOrder {
		keys, _, err = u.target.all.Step(ctx, u.target.db, keys, 2*all)
	}
	return keys, err
}

// compare returns the confirmed differences in a range, and about how many rows it has.
func (u *unit) compare(ctx context.Context, keys change.Range) (found []finding, rows int, err error) {
	var want, have digest
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		have, err = u.target.digest(groupCtx, keys)
		return err
	})
	group.Go(func() error {
		for _, s := range u.shards {
			d, err := s.digest(groupCtx, keys)
			if err != nil {
				return err
			}
			if want = want.plus(d); s.progress != nil {
				s.progress.RowsDone += int64(d.rows)
			}
		}
		return nil
	})
	switch err = group.Wait(); {
	case err != nil || want == have:
	case have.rows > maxRangeRows:
		err = fault.New("give the key columns of "+u.stored.Name.String()+" the source's types and collations",
			"its target sorts keys otherwise, and has %d rows in a range where the source has %d", have.rows, want.rows).In(u.lead().Source.Name)
	default:
		found, err = u.narrow(ctx, keys)
	}
	return found, int(max(want.rows, have.rows)), err
}

// narrow compares a range key by key, and confirms the keys that seem to differ.
func (u *unit) narrow(ctx context.Context, keys change.Range) ([]finding, error) {
	type sourceRow struct {
		shard *shard
		hash  uint64
	}
	rows := map[change.Key]sourceRow{}
	suspects := map[*shard][]change.Key{}
	for _, s := range u.shards {
		err := s.hashes(ctx, keys, func(key change.Key, hash uint64) {
			if _, taken := rows[key]; taken { // by another shard, so the target cannot have both
				suspects[s] = append(suspects[s], key)
			} else {
				rows[key] = sourceRow{s, hash}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	var strays []change.Key
	err := u.target.hashes(ctx, keys, func(key change.Key, hash uint64) {
		if row, known := rows[key]; !known {
			strays = append(strays, key)
		} else if delete(rows, key); row.hash != hash {
			suspects[row.shard] = append(suspects[row.shard], key)
		}
	})
	if err != nil {
		return nil, err
	}
	for key, row := range rows {
		suspects[row.shard] = append(suspects[row.shard], key)
	}
	return u.confirm(ctx, suspects, strays)
}
