package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/mysql/grants"
)

func TestCheckGrants(t *testing.T) {
	expect(t, "grants",
		example{func(f *facts, s *source) {
			s.grants = grants.Parse("GRANT SELECT, TRIGGER ON `shop`.* TO `sync`@`%`")
			f.Reverse = false
		}, Failed, "GRANT ALTER, CREATE, DROP, INSERT ON `shop`.* TO `sync`@`%`;"},
		example{func(f *facts, s *source) {
			s.grants = grants.Parse("GRANT SELECT, TRIGGER ON `shop`.* TO `sync`@`%`")
			f.Reverse, f.Fence = false, false
		}, Failed, "lacks LOCK TABLES in shop"},
		example{func(_ *facts, s *source) {
			s.grants = grants.Parse("GRANT ALTER, CREATE, DROP, INSERT, SELECT, TRIGGER ON `shop`.* TO `sync`@`%`")
		}, Failed, "lacks DELETE, INDEX, REFERENCES, UPDATE in shop"},
		example{func(_ *facts, s *source) {
			s.grants = grants.Parse("GRANT ALL PRIVILEGES ON `shop`.`t` TO `sync`@`%`")
		}, Failed, "on the source a"},
		example{func(f *facts, _ *source) {
			f.target.grants = grants.List{}
		}, Failed, "on the target, the user lacks ALTER, TRIGGER in copy"},
	)
}
