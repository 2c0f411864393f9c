package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/mysql/grants"
	"github.com/freedoor/freedoor/internal/mysql/objects"
	"github.com/freedoor/freedoor/internal/state"
)

func addProgram(s *source, kind objects.Kind, called, text string) {
	id := objects.ID{Kind: kind, TableName: name(called)}
	code := objects.Code{Text: text}
	s.Programs = append(s.Programs, objects.Program{ID: id, Code: code, Uses: s.inventory.Uses(code, id.Schema)})
}

func TestCheckObjects(t *testing.T) {
	expect(t, "objects",
		example{func(_ *facts, s *source) {
			addProgram(s, objects.View, "shop.v", "SELECT 1 FROM t")
		}, Warning, "the target lacks shop.v"},
		example{func(_ *facts, s *source) {
			addProgram(s, objects.View, "shop.v", "SELECT 1 FROM t, stays")
		}, Warning, "as they do now: shop.v"},
		example{func(_ *facts, s *source) {
			addProgram(s, objects.View, "shop.v", "SELECT 1 FROM stays")
		}, OK, ""},
		example{func(_ *facts, s *source) {
			s.Tables[0].Source.ForeignKeys = []change.ForeignKey{{Name: "k", Parent: name("shop.stays")}}
		}, Warning, "shop.t.k"},
		example{func(_ *facts, s *source) {
			s.accounts["app@%"] = grants.Parse("GRANT SELECT ON `sh%`.* TO `app`@`%`")
		}, Warning, "the target lacks app@%"},
		example{func(_ *facts, s *source) {
			s.accounts["app@%"] = grants.Parse("GRANT SELECT ON `shop`.`stays` TO `app`@`%`")
		}, OK, ""},
		example{func(f *facts, _ *source) {
			f.adaptations = []state.Reject{{Source: "a", Table: "shop.t"}}
		}, Warning, "as they do now: shop.t"},
		example{func(_ *facts, s *source) {
			s.grants = grants.List{}
		}, Warning, "may not see all views"},
	)
}
