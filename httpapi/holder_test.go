package httpapi

import (
	"testing"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/runner"
	"github.com/freedoor/freedoor/internal/ops/cutover"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
	"github.com/freedoor/freedoor/internal/pipeline/replica"
	"github.com/freedoor/freedoor/internal/sink/trash"
	"github.com/freedoor/freedoor/internal/state"
	"github.com/freedoor/freedoor/internal/testserver/golden"
	"github.com/freedoor/freedoor/pkresolver/keyfile"
)

// During an upgrade, processes of two versions relay requests to each other.
// Each use of atHolder or remote has its request and its answer here.
func TestRelayedRequestsStayAsSent(t *testing.T) {
	got := golden.JSON[addressed[struct{}]](t, "request envelope") +
		golden.JSON[relayed[bool]](t, "answer envelope") +
		relayedForm[[]string, []pipeline.Status](t, "describe") +
		relayedForm[runner.TableQuery, bool](t, "fits") +
		relayedForm[job.Request, runner.Plan](t, "plan") +
		relayedForm[pipeline.Move, pipeline.Moved](t, "position") +
		relayedForm[pipeline.Purging, removedShards](t, "purge-shards") +
		relayedForm[[]int64, trash.Purged](t, "purge-trash") +
		relayedForm[recoverInput, job.Job](t, "recover") +
		relayedForm[struct{}, Reloaded](t, "reload") +
		relayedForm[runner.KeyRequest, runner.Receipt](t, "request") +
		relayedForm[restoreOrder, trash.Restored](t, "restore-trash") +
		relayedForm[runner.RetryOrder, runner.Retried](t, "retry") +
		relayedForm[pipeline.Skipping, pipeline.Skipped](t, "skip") +
		relayedForm[state.Order, job.Job](t, "submit") +
		relayedForm[struct{}, *reply[list[followedTable]]](t, "tables") +
		relayedForm[Paging, []trash.Entry](t, "trash") +
		relayedForm[runner.TableQuery, runner.KeyFileTable](t, "key-table") +
		relayedForm[runner.KeyBatch, []keyfile.BadKey](t, "take-keys") +
		relayedForm[cutover.Options, journal.CutoverStatus](t, "cutover")
	golden.Check(t, "relayed.golden", got)
}

func relayedForm[In, Out any](t *testing.T, method string) string {
	t.Helper()
	return golden.JSON[In](t, method+" request") + golden.JSON[Out](t, method+" answer")
}

func TestARequestThatMayHaveRunIsRetriedOnlyIfItIsRepeatable(t *testing.T) {
	for _, c := range []struct {
		err              error
		repeatable, once bool
	}{
		{nil, false, false},
		{job.ErrInvalid, false, false},
		{job.ErrPipelineReplaced, true, true},
		{replica.ErrNotBegun, true, true},
		{replica.ErrUnanswered, true, false},
	} {
		if repeatable.allowsRetry(c.err) != c.repeatable || once.allowsRetry(c.err) != c.once {
			t.Errorf("%+v does not hold", c)
		}
	}
}
