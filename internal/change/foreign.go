package change

import (
	"slices"
	"strings"
)

// Action is what a foreign key does to a child row when its parent changes. It
// is empty for RESTRICT, NO ACTION and SET DEFAULT, which change no row.
type Action string

// The actions that change rows. InnoDB logs no row events for them.
const (
	Cascade Action = "cascade"
	SetNull Action = "set null"
)

// ForeignKey is a table's reference to another, or to itself.
type ForeignKey struct {
	Name          string    `json:"name"`
	Columns       []string  `json:"columns"`
	Parent        TableName `json:"parent"`
	ParentColumns []string  `json:"parent_columns"`
	OnDelete      Action    `json:"on_delete,omitempty"`
	OnUpdate      Action    `json:"on_update,omitempty"`
	// Doubtful says that the server may no longer run the actions, though its catalog lists them.
	Doubtful bool `json:"doubtful,omitempty"`
}

// Like reports whether two foreign keys do the same to the same columns, whatever their names.
// InnoDB may remember the parent's name in another case.
func (k ForeignKey) Like(other ForeignKey) bool {
	return k.OnDelete == other.OnDelete && k.OnUpdate == other.OnUpdate &&
		slices.EqualFunc(k.Columns, other.Columns, strings.EqualFold) &&
		strings.EqualFold(k.Parent.Quoted(), other.Parent.Quoted())
}
