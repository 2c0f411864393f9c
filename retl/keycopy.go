package retl

import (
	"context"
	"errors"
	"sync"

	"github.com/jmoiron/sqlx"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/sqlvalue"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/pkresolver"
	"github.com/freedoor/freedoor/retl/receipt"
)

var errKeyChanged = errors.New("the table's primary key changed while this waited: ask again")

// keyCopy is the work of copying or deleting the rows that a chunk's entries name.
type keyCopy struct {
	outcome      *outcome
	reader       *rowReader
	writer       *rowWriter
	deleteAlways bool

	// entries are those that are not done yet.
	entries []Entry
	// keys has a key or an error for each of entries, parsed for the definition table.
	keys  []pkresolver.Resolved
	table *change.Table
	// entriesRead counts the entries of the last read. For each of those that has a valid key,
	// storedKeys has that key as the source spells it.
	entriesRead int
	storedKeys  []change.Key
}

func newKeyCopy(o *outcome, reader *rowReader, writer *rowWriter, deleteAlways bool) *keyCopy {
	return &keyCopy{outcome: o, reader: reader, writer: writer, deleteAlways: deleteAlways, entries: o.chunk.Entries}
}

func (c *keyCopy) read(ctx context.Context, source sqlx.QueryerContext, m sink.Mapping) (readResult, error) {
	if err := c.parseKeys(ctx, source, m); err != nil {
		return readResult{}, err
	}
	valid := make([]change.Key, 0, len(c.keys))
	for _, k := range c.keys {
		if k.Err == nil {
			valid = append(valid, k.Key)
		}
	}
	set, stored, err := c.reader.readKeys(ctx, source, m.Source, valid)
	if err != nil {
		return readResult{}, err
	}
	c.storedKeys = stored
	c.entriesRead = 0
	result := readResult{set: set, origins: origins{}, answers: answersFor(c.outcome.chunk)}
	for i, k := range c.keys {
		var key change.Key
		if k.Err == nil {
			if len(stored) == 0 { // the rest did not fit in this read
				break
			}
			key, stored = stored[0], stored[1:]
			c.plan(&result, c.entries[i], k.Key, key)
		}
		result.answers.add(c.outcome.chunk.request(c.entries[i]), key)
		c.entriesRead++
	}
	return result, nil
}

// plan adds to a result what one entry asks for. With a collated key, the requested
// spelling may differ from the one that the source has stored.
func (c *keyCopy) plan(result *readResult, e Entry, requested, stored change.Key) {
	purpose := c.outcome.chunk.Purpose
	result.origins.add(stored, e)
	if e.Type == 'U' && purpose == Request {
		result.updates = append(result.updates, stored)
	}
	if e.Type != 'D' {
		return
	}
	result.deleteKeys = append(result.deleteKeys, stored)
	if purpose == Repair && requested != stored {
		result.deleteKeys = append(result.deleteKeys, requested)
		result.keepKeys = append(result.keepKeys, stored)
	}
	// This request came from REST. It has no place in the binlog, so the intake could not make it a live delete.
	if purpose == Request && c.deleteAlways {
		result.set.rows[result.set.at[stored]] = nil
	}
}

// parseKeys sets keys for the table's present definition, unless that was done already.
func (c *keyCopy) parseKeys(ctx context.Context, source sqlx.QueryerContext, m sink.Mapping) (err error) {
	if c.table == m.Source {
		return nil
	}
	if c.outcome.chunk.Shape == "" {
		pkData := make([]string, len(c.entries))
		for i, e := range c.entries {
			pkData[i] = e.Key
		}
		c.keys, err = pkresolver.New(m.Source, m.ColumnOrder).Resolve(ctx, source, pkData)
		if err != nil {
			return err
		}
	} else {
		var keyErr error
		if c.outcome.chunk.Shape != m.Source.KeyShape() {
			if c.outcome.chunk.Purpose == Refetch && c.outcome.chunk.Job == 0 { // nobody could ask again
				return errKeyChanged
			}
			keyErr = errKeyChanged
		}
		c.keys = make([]pkresolver.Resolved, len(c.entries))
		for i, e := range c.entries {
			c.keys[i] = pkresolver.Resolved{Key: change.Key(e.Key), Err: keyErr}
		}
	}
	c.table = m.Source
	return nil
}

func (c *keyCopy) use(ctx context.Context, l *lookUp) (done bool, err error) {
	// This is before the look-up's own rejects are seen, so it clears none of them.
	began := c.writer.cures.now()
	rejects := c.rejectsOfRead(l)
	if err := c.searchOtherShards(ctx, l); err != nil {
		return false, err
	}
	if err := c.writer.write(ctx, l); err != nil {
		return false, err
	}
	c.writer.cures.lookedUp(l, began, func(f *cureFinder) { c.addRequests(f, l) })
	c.outcome.rejects = append(c.outcome.rejects, rejects...)
	c.outcome.receipts = l.read.answers.appendReceipts(c.outcome.receipts)
	c.entries = c.entries[c.entriesRead:]
	c.keys = c.keys[c.entriesRead:]
	return len(c.entries) == 0, nil
}

// searchOtherShards has a retry go on with the keys that this shard lacks, and that were not deleted because
// another shard has them. The target may still have this shard's row.
func (c *keyCopy) searchOtherShards(ctx context.Context, l *lookUp) error {
	if c.outcome.chunk.Purpose != Retry {
		return nil
	}
	erased := setOf(l.erased)
	var elsewhere []change.Key
	for i, key := range c.storedKeys { // all keys of a Retry are valid, or none is
		if c.entries[i].Type == 'D' && l.window.absent(key) && !erased[key] {
			elsewhere = append(elsewhere, key)
		}
	}
	return c.writer.queue.refetch(ctx, []sink.Refetch{{Table: c.table, Keys: elsewhere, Contested: true}}, l.cause())
}

func setOf(keys []change.Key) map[change.Key]bool {
	set := make(map[change.Key]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}

// rejectsOfRead returns the rejects for the entries of the last read, and sets their answers.
func (c *keyCopy) rejectsOfRead(l *lookUp) (rejects []Reject) {
	stored := c.storedKeys
	hasher := sync.OnceValue(func() rowHasher { return hasherOf(c.table) })
	for i, e := range c.entries[:c.entriesRead] {
		var reject Reject
		if err := c.keys[i].Err; err != nil {
			reject = c.rejectOf(e, BadKey, err.Error())
		} else {
			key := stored[0]
			stored = stored[1:]
			reason, message := c.unexpected(e, key, &l.window)
			if reason == "" {
				continue
			}
			reject = c.rejectOf(e, reason, message)
			c.writer.cures.note(&reject.Note, hasher().hash(key), c.outcome.chunk)
		}
		rejects = append(rejects, reject)
		l.read.answers.reject(i, reject)
	}
	return rejects
}

// addRequests tells a finder of the users' requests that the last read has carried out.
func (c *keyCopy) addRequests(f *cureFinder, l *lookUp) {
	chunk := c.outcome.chunk
	if chunk.Purpose != Request {
		return
	}
	erased := setOf(l.erased)
	stored := c.storedKeys
	for i, e := range c.entries[:c.entriesRead] {
		if c.keys[i].Err != nil {
			continue
		}
		key := stored[0]
		stored = stored[1:]
		deletes := e.Type == 'D'
		if deletes && erased[key] || !deletes && l.window.set.row(key) != nil {
			f.addRequest(chunk.request(e), c.keys[i].Key, key, deletes)
		}
	}
}

// unexpected tells a user that a row to copy is not in the source, or that a row to delete still is.
// Otherwise its results are empty.
func (c *keyCopy) unexpected(e Entry, key change.Key, w *window) (_ Reason, message string) {
	if c.outcome.chunk.Purpose != Request {
		return "", ""
	}
	absent := w.absent(key)
	switch {
	case e.Type != 'D' && absent:
		return NotInSource, notInSource(sqlvalue.DisplayKey(w.table, key))
	case e.Type == 'D' && !absent:
		return StillInSource, stillInSource(sqlvalue.DisplayKey(w.table, key))
	default:
		return "", ""
	}
}

// rejectIfNoTable tells a user about the entries that were left when their table was dropped or set aside,
// or had no key.
func (c *keyCopy) rejectIfNoTable() {
	o := c.outcome
	reason := UnknownTable
	switch {
	case o.chunk.Job != 0:
		return
	case IsAside(o.err):
		reason = SetAside
	case hasUnusableKeys(o.err):
		reason = BadKey
	case !errors.Is(o.err, ErrNoTable):
		return
	}
	for _, e := range c.entries {
		if o.chunk.Purpose == Request || e.BufferID != 0 || o.chunk.Purpose == Retry && reason == SetAside {
			reject := c.rejectOf(e, reason, o.err.Error())
			o.rejects = append(o.rejects, reject)
			o.receipts = receipt.Append(o.receipts, o.chunk.request(e), reject.Outcome())
		}
	}
}

func (c *keyCopy) rejectOf(e Entry, reason Reason, message string) Reject {
	chunk := c.outcome.chunk
	reject := Reject{
		Job:     chunk.Job,
		Table:   chunk.Table.String(),
		Type:    string(e.Type),
		Key:     e.Key,
		Reason:  reason,
		Message: message,
		Note:    Note{Attempt: chunk.Attempt},
	}
	reject.setRequest(chunk.request(e))
	if chunk.Shape != "" {
		reject.Stored = change.Key(e.Key)
		reject.Shape = chunk.Shape
	}
	if c.table != nil && chunk.Shape == c.table.KeyShape() {
		reject.Key = keyAsPKData(c.table, reject.Stored)
	}
	return reject
}
