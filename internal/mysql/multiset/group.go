package multiset

import (
	"cmp"
	"slices"

	"github.com/freedoor/freedoor/internal/change"
)

// maxVariants bounds a group's memory. It is more than there are time zones.
const maxVariants = 64

// Group is one distinct row, and how often each side has it.
type Group struct {
	Sum Sum
	// Variant is described at Hasher.
	Variant        uint64
	Row            change.Row
	Source, Target int64
	// Untyped is described at Visitor.
	Untyped bool
	// Variants is nil unless the row's copies differ in generated columns. Then it has a group for each such form.
	Variants []Group
}

// Parts returns the group's variants, or else the group itself.
func (g *Group) Parts() []*Group {
	if g.Variants == nil {
		return []*Group{g}
	}
	parts := make([]*Group, len(g.Variants))
	for i := range g.Variants {
		parts[i] = &g.Variants[i]
	}
	return parts
}

// addVariant takes a group with the same sum. Beyond maxVariants it is counted with one that errs in the same
// direction, so that no difference cancels another.
func (g *Group) addVariant(v Group) {
	if g.Variants == nil {
		g.Variants = []Group{*g}
	}
	g.Source += v.Source
	g.Target += v.Target
	alike := slices.IndexFunc(g.Variants, func(other Group) bool {
		return cmp.Compare(other.Source, other.Target) == cmp.Compare(v.Source, v.Target)
	})
	if len(g.Variants) < maxVariants || alike < 0 {
		g.Variants = append(g.Variants, v)
		return
	}
	g.Variants[alike].Source += v.Source
	g.Variants[alike].Target += v.Target
}
