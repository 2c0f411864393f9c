package readiness

import (
	"slices"

	"github.com/freedoor/freedoor/internal/mysql/objects"
)

// dependencies say which of a source's views, routines, events and grants have to do with the tables that move.
type dependencies struct {
	uses map[objects.ID][]objects.Use
	// wanted leaves out the programs that concern only tables which stay.
	wanted []objects.Program
	// needs has the grants on those and on the tables, by user@host.
	needs map[string][]need
}

// reach is what a text uses, directly or through programs.
type reach struct {
	moving   []string
	staying  bool
	programs map[objects.ID]bool
}

// findDependencies needs the source's translator and surroundings.
func (s *source) findDependencies() {
	s.uses = map[objects.ID][]objects.Use{}
	for _, p := range s.Programs {
		s.uses[p.ID] = p.Uses
	}
	needed := reach{programs: map[objects.ID]bool{}}
	for _, t := range s.movingTriggers() {
		s.extend(&needed, s.usesOf(t))
	}
	schemas := s.schemas()
	for _, p := range s.Programs {
		found := s.reaches(p.Uses)
		if len(found.moving) > 0 || !found.staying && slices.Contains(schemas, p.Schema) {
			s.extend(&needed, []objects.Use{{ID: p.ID}})
		}
	}
	unwanted := func(p objects.Program) bool { return !needed.programs[p.ID] }
	s.wanted = slices.DeleteFunc(slices.Clone(s.Programs), unwanted)
	s.needs = s.findNeeds()
}

func (s *source) usesOf(t objects.Trigger) []objects.Use {
	return s.inventory.Uses(t.Code, t.Table.Schema)
}

func (s *source) reaches(uses []objects.Use) reach {
	found := reach{programs: map[objects.ID]bool{}}
	s.extend(&found, uses)
	found.moving = slices.Compact(slices.Sorted(slices.Values(found.moving)))
	return found
}

func (s *source) extend(found *reach, uses []objects.Use) {
	for _, use := range uses {
		switch {
		case s.translator.Moves(use.ID):
			found.moving = append(found.moving, use.TableName.String())
		case use.Kind == objects.Table:
			found.staying = true
		case !found.programs[use.ID]:
			found.programs[use.ID] = true
			s.extend(found, s.uses[use.ID])
		}
	}
}
