// Package transform turns a source table's rows into those of one of its copies:
// it picks, renames, masks and computes columns, and tells where a row belongs.
// It does no I/O, and leaves the key's values alone, so a key names the same row
// on both sides.
package transform

import (
	"reflect"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
)

// Spec is a transform as it was configured. It names columns as the source does.
type Spec struct {
	Include, Exclude []string
	Rename           []Renaming
	Mask, Compute    []Formula
	Redundant        []Redundant
	// Filter is an expression that is true for the rows to keep.
	Filter string
	// ShardBy is an expression that gives one of Shards.
	ShardBy string
	Shards  []string
	Skip    Kinds
}

// IsZero reports whether it leaves rows as they are.
func (s *Spec) IsZero() bool { return reflect.ValueOf(s).Elem().IsZero() }

// Hides reports whether it names a column as one whose values are not to be copied.
func (s *Spec) Hides(column string) bool {
	named := func(name string) bool { return strings.EqualFold(name, column) }
	return slices.ContainsFunc(s.Exclude, named) || slices.ContainsFunc(slices.Concat(s.Mask, s.Compute), func(f Formula) bool { return named(f.Column.Name) })
}

// NameOf returns a source column's name in the copy.
func (s *Spec) NameOf(column string) string {
	for _, r := range s.Rename {
		if strings.EqualFold(r.From, column) {
			return r.To
		}
	}
	return column
}

// Renaming gives a column another name in the copy.
type Renaming struct{ From, To string }

// Formula is an expression that fills a column.
type Formula struct {
	// Column has only its name, unless a type was given.
	Column     change.Column
	Expression string
}

// Redundant is a column that is taken from a row of another source table.
type Redundant struct {
	Column string
	// From has no schema if that is the table's own.
	From change.TableName
	// By are the table's columns that hold From's primary key, in that key's order.
	By   []string
	Take string
}

// Lender returns the table that a borrower takes the column from.
func (r Redundant) Lender(borrower change.TableName) change.TableName {
	if r.From.Schema == "" {
		r.From.Schema = borrower.Schema
	}
	return r.From
}

// Kinds is a set of kinds of change.
type Kinds uint8

// The kinds.
const (
	Inserts Kinds = 1 << iota
	Updates
	Deletes
)

// Has reports whether the set holds any of the kinds.
func (k Kinds) Has(kinds Kinds) bool { return k&kinds != 0 }
