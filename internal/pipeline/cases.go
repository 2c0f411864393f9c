package pipeline

import (
	"slices"

	"github.com/freedoor/freedoor/internal/sink"
)

// checkCases refuses a table that the target would take for another of the stream's, since it ignores the case of names.
func (s *session) checkCases(arriving []sink.Mapping, edits []sink.Edit) error {
	if !s.targetServer.FoldsCase() {
		return nil
	}
	staying := slices.DeleteFunc(slices.Clone(s.door.Tables()), func(m sink.Mapping) bool { return departs(edits, m.Source.Name) })
	return sink.CheckCases(append(staying, arriving...))
}
