package readiness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/mysql/grants"
)

var (
	renaming = []string{"ALTER", "DROP", "CREATE", "INSERT"}
	// writing is what a target needs, which the source becomes on the way back.
	writing = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "DROP", "INDEX", "REFERENCES"}
)

// checkGrants wants the privileges that the switch uses on whole schemas, since a fenced table has a new name.
// checkTriggers and checkBinlog name those that only triggers or the way back need on the whole server.
func checkGrants(f *facts, r *Result) {
	onSource := []string{"TRIGGER"} // without which a server does not show that there are any
	onTarget := []string{"TRIGGER", "ALTER"}
	if f.Fence {
		onSource = append(onSource, renaming...)
	} else {
		onSource = append(onSource, "LOCK TABLES")
	}
	if f.Reverse {
		onSource = append(onSource, writing...)
	}
	if f.Back {
		onTarget = append(onTarget, renaming...)
	}
	for _, s := range f.sources {
		s.require(r, s.schemas(), onSource)
	}
	f.target.require(r, f.targetSchemas(), onTarget)
}

func (s *server) require(r *Result, schemas, privileges []string) {
	for _, schema := range schemas {
		lacking := s.lacks(schema, privileges...)
		if lacking != "" {
			r.fail(fault.Textf("on %s, the user lacks %s in %s", s.title, lacking, schema),
				onServer(s, s.grant(lacking, change.QuoteName(schema))))
		}
	}
}

// lacks lists those of some privileges that freedoor's user does not have on a whole schema.
func (s *server) lacks(schema string, privileges ...string) string {
	privileges = slices.Compact(slices.Sorted(slices.Values(privileges)))
	has := func(privilege string) bool { return s.grants.Has(privilege, change.TableName{Schema: schema}) }
	return strings.Join(slices.DeleteFunc(privileges, has), ", ")
}

// grant takes a quoted schema, or * for all.
func (s *server) grant(privileges, schema string) string {
	return fmt.Sprintf("GRANT %s ON %s.* TO %s;", privileges, schema, grants.Account(s.account))
}

// grantGlobal is the cure for privileges on the whole server, which a connection gets only when it is made.
func (s *server) grantGlobal(privileges string) fault.Text {
	return fault.Textf("on %s, %s Then restart freedoor", s.title, s.grant(privileges, "*"))
}
