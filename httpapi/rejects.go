package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/freedoor/freedoor/internal/runner"
	"github.com/freedoor/freedoor/internal/state"
)

type rejectsInput struct {
	Paging
	Pipeline string `query:"pipeline"`
	Reason   reason `query:"reason"`
	Job      int64  `query:"job"`
	Table    string `query:"table"`
}

// reason is a retl.Reason that the API checks.
type reason string

func (reason) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Enum: []any{
		"unknown_table", "bad_type", "bad_key", "not_in_source", "still_in_source", "key_clash", "refused", "skipped", "ddl_refused", "rows_not_logged", "target_restored",
	}}
}

type retryRequest struct {
	IDs      []int64 `json:"ids,omitempty" minItems:"1" maxItems:"10000"`
	Pipeline string  `json:"pipeline,omitempty"`
	Reason   reason  `json:"reason,omitempty"`
	Job      int64   `json:"job,omitempty"`
	Table    string  `json:"table,omitempty" doc:"As the list shows it."`
}

type retryInput struct{ Body *retryRequest }

func (s Service) rejectRoutes(api huma.API) {
	huma.Register(api, operation(http.MethodGet, "/v1/rejects", "list-rejects", "List what was not done and why, newest first"), s.listRejects)
	huma.Register(api, operation(http.MethodPost, "/v1/rejects/retry", "retry-rejects", "Look up again the rows of all rejects, or of those that fit every field given"), s.retryRejects)
}

func (s Service) listRejects(ctx context.Context, in *rejectsInput) (*reply[list[state.Reject]], error) {
	name, err := s.pipelineFilter(in.Pipeline)
	if err != nil {
		return nil, err
	}
	rejects, err := s.Store.Rejects(ctx, state.RejectFilter{Pipeline: name, Reason: string(in.Reason), Table: in.Table, Job: in.Job, Before: in.Cursor, Limit: in.Limit + 1})
	if err != nil {
		return nil, problemOf(err)
	}
	return page(rejects, in.Limit, func(r state.Reject) int64 { return r.ID }), nil
}

func (s Service) retryRejects(ctx context.Context, in *retryInput) (*reply[runner.Retried], error) {
	which := orZero(in.Body)
	name, err := s.pipelineFilter(which.Pipeline)
	if err != nil {
		return nil, err
	}
	return answer(s.Jobs.Retry(ctx, state.RejectFilter{IDs: which.IDs, Pipeline: name, Reason: string(which.Reason), Job: which.Job, Table: which.Table}))
}
