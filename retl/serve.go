package retl

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/sqlvalue"
	"github.com/freedoor/freedoor/pkresolver"
)

var errKeyChanged = errors.New("the table's primary key changed while this waited: ask again")

// serve looks a chunk up, in as many windows as its size needs. It is finished
// only when all its rows are durable, so after a crash it is served again whole.
func (d *Door) serve(ctx context.Context, chunk *Chunk) error {
	var (
		rows    = len(chunk.Entries)
		rejects []Reject
		err     error
	)
	switch {
	case chunk.Range != nil:
		rows, err = d.serveRange(ctx, chunk)
	case chunk.Purpose == Settle:
		rejects, err = d.settle(ctx, chunk)
	case chunk.Purpose == Refresh:
		err = d.refresh(ctx, chunk)
	default:
		rejects, err = d.serveKeys(ctx, chunk)
	}
	if err != nil && !errors.Is(err, ErrNoTable) {
		return err
	}
	return d.Store.Finish(ctx, chunk, rows, rejects)
}

func (d *Door) serveRange(ctx context.Context, chunk *Chunk) (rows int, err error) {
	shape := chunk.Shape
	for keys := chunk.Range; keys != nil && err == nil; {
		var rest *change.Range
		var found int
		read := func(ctx context.Context, source sqlx.QueryerContext, m sink.Mapping) (r reading, err error) {
			if now := m.Source.KeyShape(); now != shape { // the bounds mean nothing now, so any row may be among them
				shape, keys = now, &change.Range{}
			}
			if r.set, rest, err = d.readRange(ctx, source, m.Source, *keys, chunk.Where); err == nil {
				found = len(r.set.rows)
			}
			return r, err
		}
		err = d.look(ctx, chunk, read, func(l *lookUp) error { return d.write(ctx, l) })
		keys, rows = rest, rows+found
	}
	return rows, err
}

// keyRequest is the part of a chunk's entries that has yet to be looked up.
type keyRequest struct {
	chunk   *Chunk
	entries []Entry
	// keys has a key or an error for each of entries, under the definition table.
	keys  []pkresolver.Resolved
	table *change.Table
	// taken counts the entries of the last read, and named has the stored key
	// of each of those that has a key.
	taken int
	named []change.Key
}

func (d *Door) serveKeys(ctx context.Context, chunk *Chunk) (rejects []Reject, err error) {
	r := &keyRequest{chunk: chunk, entries: chunk.Entries}
	read := func(ctx context.Context, source sqlx.QueryerContext, m sink.Mapping) (reading, error) {
		return d.readEntries(ctx, source, m, r)
	}
	for len(r.entries) > 0 && err == nil {
		err = d.look(ctx, chunk, read, func(l *lookUp) error {
			err := d.write(ctx, l)
			if err == nil {
				rejects = append(rejects, r.advance(l)...)
			}
			return err
		})
	}
	if errors.Is(err, ErrNoTable) && chunk.Purpose == Request {
		for _, e := range r.entries {
			rejects = append(rejects, r.reject(e, UnknownTable, err.Error()))
		}
	}
	return rejects, err
}

func (d *Door) readEntries(ctx context.Context, source sqlx.QueryerContext, m sink.Mapping, r *keyRequest) (found reading, err error) {
	if err := r.resolve(ctx, source, m); err != nil {
		return found, err
	}
	keys := make([]change.Key, 0, len(r.keys))
	for _, k := range r.keys {
		if k.Err == nil {
			keys = append(keys, k.Key)
		}
	}
	if found.set, r.named, err = d.readKeys(ctx, source, m.Source, keys); err != nil {
		return found, err
	}
	r.taken = 0
	for n := 0; r.taken < len(r.keys) && (n < len(r.named) || r.keys[r.taken].Err != nil); r.taken++ {
		if r.keys[r.taken].Err == nil {
			if r.entries[r.taken].Type == 'D' {
				found.erase = append(found.erase, r.named[n])
				if asked := r.keys[r.taken].Key; asked != r.named[n] && r.chunk.Purpose == Repair {
					found.erase, found.spare = append(found.erase, asked), append(found.spare, r.named[n])
				}
				if d.DeleteAlways && r.chunk.Purpose == Request { // from REST, so with no place in the binlog
					found.set.rows[found.set.at[r.named[n]]] = nil
				}
			} else if r.entries[r.taken].Type == 'U' && r.chunk.Purpose == Request {
				found.updates = append(found.updates, r.named[n])
			}
			n++
		}
	}
	if m.SharesKeys() && len(found.erase) > 0 {
		found.erase, err = d.heldByNoOther(ctx, m, found.erase)
	}
	return found, err
}

func (r *keyRequest) resolve(ctx context.Context, source sqlx.QueryerContext, m sink.Mapping) (err error) {
	if r.table == m.Source {
		return nil
	}
	if r.chunk.Shape == "" {
		pkData := make([]string, len(r.entries))
		for i, e := range r.entries {
			pkData[i] = e.Key
		}
		if r.keys, err = pkresolver.New(m.Source, m.ColumnOrder).Resolve(ctx, source, pkData); err != nil {
			return err
		}
	} else {
		r.keys = make([]pkresolver.Resolved, len(r.entries))
		for i, e := range r.entries {
			r.keys[i].Key = change.Key(e.Key)
		}
		if r.chunk.Shape != m.Source.KeyShape() {
			for i := range r.keys {
				r.keys[i].Err = errKeyChanged
			}
		}
	}
	r.table = m.Source
	return nil
}

// advance moves past the entries that were looked up, and returns their rejects.
func (r *keyRequest) advance(l *lookUp) (rejects []Reject) {
	named := r.named
	for i, e := range r.entries[:r.taken] {
		if err := r.keys[i].Err; err != nil {
			rejects = append(rejects, r.reject(e, BadKey, err.Error()))
			continue
		}
		key := named[0]
		named = named[1:]
		switch absent := l.absent(key); {
		case r.chunk.Purpose != Request:
		case e.Type != 'D' && absent:
			rejects = append(rejects, r.reject(e, NotInSource, "the source has no row "+sqlvalue.DisplayKey(l.table, key)+
				", so nothing was written; TYPE D deletes it from the target"))
		case e.Type == 'D' && !absent:
			rejects = append(rejects, r.reject(e, StillInSource, "the source still has the row "+sqlvalue.DisplayKey(l.table, key)+
				", so it was written, not deleted; door_delete: always deletes regardless"))
		}
	}
	r.entries, r.keys = r.entries[r.taken:], r.keys[r.taken:]
	return rejects
}

func (r *keyRequest) reject(e Entry, reason Reason, message string) Reject {
	reject := Reject{BufferID: e.BufferID, Job: r.chunk.Job, Table: r.chunk.Table.String(), Type: string(e.Type), Key: e.Key, Reason: reason, Message: message}
	if r.chunk.Shape != "" {
		reject.Stored, reject.Shape = change.Key(e.Key), r.chunk.Shape
	}
	if r.table != nil && r.chunk.Shape == r.table.KeyShape() {
		reject.Key = typedKey(r.table, reject.Stored)
	}
	return reject
}

// typedKey returns a stored key's parts as text, joined as in PK_DATA.
func typedKey(table *change.Table, key change.Key) string {
	parts := key.Parts(nil, len(table.Key))
	for i, c := range table.KeyColumns() {
		parts[i] = sqlvalue.Display(&c, parts[i])
	}
	return strings.Join(parts, pkresolver.Separator)
}

func (d *Door) count(l *lookUp, rows int) {
	if d.Count != nil && rows > 0 {
		d.Count(l.table.Name, l.chunk.Purpose, rows)
	}
}

// write puts a look-up's rows on the target, in a transaction of their own.
func (d *Door) write(ctx context.Context, l *lookUp) error {
	if len(l.unknown) > 0 {
		if err := d.askFor(ctx, []sink.Ask{{Table: l.table, Keys: slices.Collect(maps.Keys(l.unknown))}}, l.chunk); err != nil {
			return err
		}
	}
	rows := l.set.present()
	if len(rows) == 0 {
		return nil
	}
	var rejects []Reject
	tx, err := d.Sink.Begin(ctx, d.excuse(l.chunk, &rejects))
	if err != nil {
		return err
	}
	defer tx.Rollback()
	asks, err := tx.Load(ctx, sink.Found{Table: l.table, Rows: rows, At: l.at, Updates: l.updates, Backfill: l.chunk.Purpose == Copy})
	if fault.Is(err) {
		return unwritable{err}
	}
	if err == nil {
		err = errors.Join(d.askFor(ctx, asks, l.chunk), d.Submit(ctx, nil, rejects))
	}
	if err != nil {
		return err
	}
	defer d.wrote.Store(true)
	if err = tx.Commit(ctx, nil); err == nil {
		d.count(l, len(rows)-len(rejects))
	}
	return err
}
