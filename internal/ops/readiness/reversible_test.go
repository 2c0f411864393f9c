package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/mapping/route"
	"github.com/freedoor/freedoor/internal/sink"
)

func TestCheckReversible(t *testing.T) {
	expect(t, "reversible",
		example{func(f *facts, _ *source) {
			f.Pipeline.From = append(f.Pipeline.From, config.Source{Name: "b"})
		}, Failed, "several sources"},
		example{func(f *facts, _ *source) {
			f.Pipeline.From[0].ReadOnly = true
		}, Failed, "read_only"},
		example{func(_ *facts, s *source) {
			s.variables["version"] = "5.6.51"
		}, Failed, "version 5.6.51"},
		example{func(_ *facts, s *source) {
			s.Tables = append(s.Tables, sink.Mapping{Source: definition("shop.u"), Route: s.Tables[0].Route})
		}, Failed, "copy.t merges shards"},
		example{func(_ *facts, s *source) {
			s.Tables[0].Mode = route.History
		}, Failed, "mode: history"},
		example{func(_ *facts, s *source) {
			s.Tables[0].Also = []route.Route{{Into: name("copy.u")}}
		}, Failed, "has transforms"},
		example{func(f *facts, _ *source) {
			f.target.tables[name("copy.t")].Columns[0].Type = "varbinary"
		}, Failed, "varbinary(9) in copy.t"},
		example{func(f *facts, _ *source) {
			f.target.tables[name("copy.t")].Columns[0].Collation = "utf8mb4_bin"
		}, Failed, "two keys there may be one"},
		example{func(_ *facts, s *source) {
			s.Tables[0].Source.Columns[1].Generated = true
		}, Failed, "is generated in shop.t"},
		example{func(_ *facts, s *source) {
			s.Tables[0].Source.Uniques = []change.Unique{{Name: "u", Parts: []change.IndexPart{{Column: "body"}}}}
		}, Failed, "lacks the unique index u"},
		example{func(f *facts, s *source) {
			s.variables["max_allowed_packet"], f.target.variables["max_allowed_packet"] = "1024", "2048"
		}, Warning, "max_allowed_packet = 2048"},
		example{func(_ *facts, s *source) {
			s.Tables[0].Source.Engine = "myisam"
		}, Warning, "ENGINE=InnoDB"},
	)
}
