package apply

import (
	"testing"

	"github.com/freedoor/freedoor/internal/change"
	"github.com/freedoor/freedoor/internal/pipeline/skip"
)

func logged(c change.Change) change.Change {
	c.Origin = &change.Origin{}
	return c
}

func TestABatchThatIsRefusedAtItsCommitIsWrittenAgainWithCare(t *testing.T) {
	for name, c := range map[string]struct {
		first change.Change
		// applied counts each change in each try.
		applied int
	}{
		"from the binlog": {first: logged(addCustomer("1")), applied: 4},
		"with a request":  {first: addCustomer("1"), applied: 2},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, f *fixture) {
				f.stream.Skips = skip.NewPolicy(true)
				f.start()
				f.send(transaction(1, c.first, logged(addBadCustomer("2"))))
				f.wantCommits("1: +customers 1")
				wantEqual(t, "rejects", len(f.store.rejected()), 1)
				wantEqual(t, "changes applied", len(f.calls.only("Apply")), c.applied)
				wantError(t, f.progress.retryCause, nil)
			})
		})
	}
}
