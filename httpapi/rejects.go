package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/freedoor/freedoor/internal/state"
)

type rejectsInput struct {
	Paging
	Pipeline string `query:"pipeline"`
	Reason   string `query:"reason" enum:"unknown_table,bad_type,bad_key,not_in_source,still_in_source,key_clash,refused,skipped,ddl_refused,rows_not_logged,target_restored"`
	Job      int64  `query:"job"`
}

func (s Service) rejectRoutes(api huma.API) {
	huma.Register(api, operation(http.MethodGet, "/v1/rejects", "list-rejects", "List what was not done and why, newest first"), s.listRejects)
}

func (s Service) listRejects(ctx context.Context, in *rejectsInput) (*reply[list[state.Reject]], error) {
	name, err := s.pipelineFilter(in.Pipeline)
	if err != nil {
		return nil, err
	}
	rejects, err := s.Store.Rejects(ctx, state.RejectFilter{Pipeline: name, Reason: in.Reason, Job: in.Job, Before: in.Cursor, Limit: in.Limit + 1})
	if err != nil {
		return nil, problemOf(err)
	}
	return page(rejects, in.Limit, func(r state.Reject) int64 { return r.ID }), nil
}
