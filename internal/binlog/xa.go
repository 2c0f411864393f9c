package binlog

import (
	"bytes"
	"context"
	"encoding/gob"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
)

// preparedStore keeps the rows of XA transactions, which are logged at PREPARE
// and may be committed or rolled back any time later. A transaction is known by
// the version of its PREPARE, since an xid may be used again.
type preparedStore interface {
	// Shelve stores one part. The last part carries the xid.
	Shelve(ctx context.Context, version int64, part int, xid string, rows []byte) error
	// Prepared finds an unresolved transaction. It has no parts if it is unknown.
	Prepared(ctx context.Context, xid string) (version int64, parts int, err error)
	Shelved(ctx context.Context, version int64, part int) ([]byte, error)
	// Resolve notes the version from which a transaction is no longer needed.
	Resolve(ctx context.Context, version, resolved int64) error
}

// shelvedChange is the stored form of a change. Its field names are part of the state format.
type shelvedChange struct {
	Table         change.TableName
	Before, After change.Row
	Cascades      bool
}

// shelve stores the changes read so far as a part that is not the last.
func (f *Follower) shelve(ctx context.Context) error { return f.shelveAs(ctx, "") }

func (f *Follower) shelveAs(ctx context.Context, xid string) error {
	rows := make([]shelvedChange, len(f.tx.Changes))
	for i, c := range f.tx.Changes {
		rows[i] = shelvedChange{c.Table.Name, c.Before, c.After, c.Cascades}
	}
	var packed bytes.Buffer
	if err := gob.NewEncoder(&packed).Encode(rows); err != nil {
		return err
	}
	f.tx.sent += len(rows)
	f.tx.Changes, f.tx.Size = nil, 0
	f.tx.shelved++
	return f.store.Shelve(ctx, f.at.Version+1, f.tx.shelved-1, xid, packed.Bytes())
}

func (f *Follower) prepare(ctx context.Context, xid string) error {
	err := f.shelveAs(ctx, xid)
	f.at.Version++
	f.tx.shelved = 0
	return err
}

// commitShelved hands on a transaction that was stored in case it was prepared.
func (f *Follower) commitShelved(ctx context.Context) error {
	if err := f.shelve(ctx); err != nil {
		return err
	}
	f.at.Version++
	return f.settle(ctx, f.at.Version, f.tx.shelved)
}

func (f *Follower) resolve(ctx context.Context, xid string, commit bool, sql string) error {
	version, parts, err := f.store.Prepared(ctx, xid)
	switch {
	case err != nil:
		return err
	case parts == 0 && commit: // prepared before the first start
		f.tx.Omission = &Omission{SQL: sql}
		return nil
	case parts == 0:
		return nil
	case !commit:
		parts = 0
	}
	return f.settle(ctx, version, parts)
}

// settle hands on the first parts of a stored transaction, and lets go of it.
func (f *Follower) settle(ctx context.Context, version int64, parts int) error {
	for part := range parts {
		packed, err := f.store.Shelved(ctx, version, part)
		if err != nil {
			return err
		}
		var rows []shelvedChange
		if err := gob.NewDecoder(bytes.NewReader(packed)).Decode(&rows); err != nil {
			return err
		}
		origin := f.origin()
		for _, row := range rows {
			if !f.history.follows(row.Table) && !row.Cascades {
				continue
			}
			c := change.Change{Table: f.history.tables[row.Table], Before: row.Before, After: row.After, Origin: origin, At: f.moment, Cascades: row.Cascades}
			if c.Table == nil || !slices.Contains([]int{len(c.Before), len(c.After)}, len(c.Table.Columns)) {
				return fault.New(cureGap, "it was altered while an XA transaction on it was prepared").In(row.Table)
			}
			f.tx.Changes, f.tx.Size = append(f.tx.Changes, c), f.tx.Size+c.Size()
		}
		if err := f.handOn(); err != nil {
			return err
		}
	}
	f.at.Version++
	return f.store.Resolve(ctx, version, f.at.Version)
}
