package shaped

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/sink"
	"github.com/freedoor/freedoor/internal/transform"
)

// copies is all the outputs of one table, as one sink.Copy.
type copies struct {
	*table
	sink *Sink
	// inner has one for each of the table's outputs.
	inner []sink.Copy
}

// Copy is for an inner sink that is a Comparer.
func (s *Sink) Copy(ctx context.Context, source *change.Table) (sink.Copy, error) {
	comparer, t := s.Sink.(sink.Comparer), s.table(source.Name)
	if t == nil {
		return comparer.Copy(ctx, source)
	}
	c := &copies{table: t, sink: s}
	for _, output := range t.outputs() {
		inner, err := comparer.Copy(ctx, output.Source)
		if err != nil {
			return nil, err
		}
		c.inner = append(c.inner, inner)
	}
	return c, t.refusal
}

// Compare makes one mismatch of a key's several, and passes over those that a skipped change explains.
func (c *copies) Compare(ctx context.Context, keys []change.Key, rows []change.Row, visit func(sink.Mismatch)) error {
	inSource := make(map[change.Key]bool, len(keys))
	for i, key := range keys {
		inSource[key] = rows[i] != nil
	}
	found, inner := map[change.Key]sink.Mismatch{}, c.inner
	for _, s := range c.shapes {
		placed, err := c.sink.place(ctx, c.table, s, rows, nil)
		if err != nil {
			return err
		}
		for place, output := range s.outputs {
			wanted := make([]change.Row, len(rows))
			for i, p := range placed {
				if p.place == transform.Place(place) {
					wanted[i] = p.row
				}
			}
			err := inner[place].Compare(ctx, keys, wanted, func(m sink.Mismatch) {
				if !explained(m, s.Skip, inSource[m.Key]) {
					found[m.Key] = c.join(found, m.Clipped(), output.Into)
				}
			})
			if err != nil {
				return err
			}
		}
		inner = inner[len(s.outputs):]
	}
	for _, key := range keys {
		if m, differs := found[key]; differs {
			visit(m)
		}
	}
	return nil
}

func explained(m sink.Mismatch, skip transform.Kinds, inSource bool) bool {
	switch {
	case m.Missing:
		return skip.Has(transform.Inserts)
	case m.Extra:
		return skip.Has(transform.Deletes) && !inSource
	default:
		return skip.Has(transform.Updates)
	}
}

// join adds one output's mismatch to the others of its key. Kinds that differ, as for a row in the wrong shard, make a changed row.
func (c *copies) join(found map[change.Key]sink.Mismatch, m sink.Mismatch, in change.TableName) sink.Mismatch {
	for i := 0; i < len(m.Fields) && len(c.inner) > 1; i++ {
		m.Fields[i].Name = in.String() + "." + m.Fields[i].Name
	}
	if earlier, ok := found[m.Key]; ok {
		m.Missing, m.Extra, m.Fields = m.Missing && earlier.Missing, m.Extra && earlier.Extra, slices.Concat(earlier.Fields, m.Fields)
	}
	return m
}

// Scan goes through the outputs in turn. Its cursor is an output's number, and then that one's own.
func (c *copies) Scan(ctx context.Context, cursor []byte, limit int) (keys []change.Key, next []byte, err error) {
	at, width := binary.Uvarint(cursor)
	if cursor = cursor[width:]; len(cursor) == 0 {
		cursor = nil
	}
	outputs := c.outputs()
	if at < uint64(len(outputs)) && !outputs[at].Transform.Skip.Has(transform.Deletes) {
		keys, next, err = c.inner[at].Scan(ctx, cursor, limit)
	}
	if next == nil {
		at++
	}
	if at >= uint64(len(outputs)) {
		return keys, nil, err
	}
	return keys, append(binary.AppendUvarint(nil, at), next...), err
}
