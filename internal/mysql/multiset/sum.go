// Package multiset handles the rows of a table that has no key. Such a table is a multiset: a row is known only by
// its values, and may be there several times. Generated columns do not identify it, since a row image need not have
// the values that a SELECT gives. Copies that differ in them, as by their writers' time zones, are variants of one row.
//
// The package tells rows apart (sum.go), finds a row's copies on a server (match.go) by an index (index.go), reads a
// whole table (scan.go), and brings equal rows together (sorter.go). Package recount compares two tables with these.
package multiset

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/jsondoc"
)

// Sum stands for a row's values. It is 128 bits of their SHA-256.
type Sum struct{ High, Low uint64 }

// Compare orders sums as numbers.
func (s Sum) Compare(other Sum) int {
	return cmp.Or(cmp.Compare(s.High, other.High), cmp.Compare(s.Low, other.Low))
}

// Hasher makes the sums of one table's rows. It is not safe for concurrent use.
type Hasher struct {
	Table *change.Table
	// LooseJSON takes the numbers 1 and 1.0 in a document for the same. MySQL 5.7 prints them alike.
	LooseJSON bool

	packed []byte
}

// Sum takes a row whose values are all known, apart from generated ones.
func (h *Hasher) Sum(row change.Row) Sum {
	h.pack(row, false)
	sum := sha256.Sum256(h.packed)
	return Sum{High: binary.BigEndian.Uint64(sum[:]), Low: binary.BigEndian.Uint64(sum[8:])}
}

// Variant stands for the values of a row's generated columns. It is 0 if there are no such columns.
func (h *Hasher) Variant(row change.Row) uint64 {
	h.pack(row, true)
	if len(h.packed) == 0 {
		return 0
	}
	sum := sha256.Sum256(h.packed)
	return binary.BigEndian.Uint64(sum[:])
}

// Group returns a row's group, with no copies yet.
func (h *Hasher) Group(row change.Row) Group {
	return Group{Sum: h.Sum(row), Variant: h.Variant(row), Row: row}
}

// pack takes either the generated columns or the others.
func (h *Hasher) pack(row change.Row, generated bool) {
	h.packed = h.packed[:0]
	for i := range h.Table.Columns {
		c := &h.Table.Columns[i]
		if c.Generated != generated {
			continue
		}
		value := row[i]
		if c.Type == "json" {
			value.Text = jsondoc.Printed(value.Text)
			if h.LooseJSON {
				value.Text = jsondoc.AsIn57(value.Text)
			}
		}
		h.packed = appendValue(h.packed, value)
	}
}

// Known reports whether a row image has all the values that tell its row from others. A nil image has.
func Known(table *change.Table, row change.Row) bool {
	for i, value := range row {
		if value.State > change.Null && !table.Columns[i].Generated {
			return false
		}
	}
	return true
}

// appendValue appends a value after its length plus one, or 0 for NULL.
func appendValue(dst []byte, value change.Value) []byte {
	if value.State != change.Present {
		return append(dst, 0)
	}
	dst = binary.AppendUvarint(dst, uint64(len(value.Text))+1)
	return append(dst, value.Text...)
}

// unpackRow is the reverse of appendValue, for a row of so many columns.
func unpackRow(packed []byte, columns int) change.Row {
	text := string(packed)
	row := make(change.Row, columns)
	at := 0
	for i := range row {
		length, width := binary.Uvarint(packed[at:])
		at += width
		if length == 0 {
			row[i].State = change.Null
			continue
		}
		row[i].Text = text[at : at+int(length)-1]
		at += int(length) - 1
	}
	return row
}
