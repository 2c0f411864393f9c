package httpapi

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/freedoor/freedoor/internal/job"
	"github.com/freedoor/freedoor/internal/job/runner"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/state"
)

type backfillRequest struct {
	job.Selection
	job.Pace
	Method job.Method `json:"method,omitempty" enum:"auto,buffer,range" doc:"By default auto: buffer for a job of up to 100,000 rows and for tables with key_order: column, and else range."`
	DryRun bool       `json:"dry_run,omitempty" doc:"Answer 200 with the plan, and start nothing."`
}

type backfillInput struct {
	Idempotent
	Body backfillRequest
}

// backfillOutput has a job or a plan for its body.
type backfillOutput struct {
	Status   int
	Location string `header:"Location"`
	Body     json.Marshaler
}

type encoded[T any] struct{ value T }

func (e encoded[T]) MarshalJSON() ([]byte, error) { return json.Marshal(e.value) }

type keysInput struct{ Body runner.KeyRequest }

// backfillHandlers take backfills, and requests for single keys.
type backfillHandlers struct {
	dispatcher dispatcher
	finder     finder
	jobs       *runner.Runner
}

func (h backfillHandlers) register(api huma.API) {
	response := func(description string, body reflect.Type) *huma.Response {
		schema := api.OpenAPI().Components.Schemas.Schema(body, true, "")
		content := map[string]*huma.MediaType{"application/json": {Schema: schema}}
		return &huma.Response{Description: description, Content: content}
	}
	op := accepted("/v1/backfills", "backfill", "Copy the rows that exist already")
	op.Responses = map[string]*huma.Response{
		"200":     response("The plan of a dry run", reflect.TypeFor[runner.Plan]()),
		"202":     response("The job", reflect.TypeFor[job.Job]()),
		"default": response("Error", reflect.TypeFor[huma.ErrorModel]()),
	}
	plan := atHolder(h.dispatcher, "plan", repeatable, h.plan)
	huma.Register(api, op, func(ctx context.Context, in *backfillInput) (*backfillOutput, error) {
		request := job.Request{Selection: in.Body.Selection, Pace: in.Body.Pace, Method: in.Body.Method}
		if !in.Body.DryRun {
			j, err := h.finder.submit(ctx, state.Order{Kind: job.Backfill, Request: request, Key: in.Key})
			out := &backfillOutput{Status: http.StatusAccepted, Location: location(j), Body: encoded[job.Job]{j}}
			return out, problemOf(err)
		}
		name, err := h.finder.find(ctx, runner.TableQuery{Selection: request.Selection, CatchUp: true})
		if err != nil {
			return nil, err
		}
		planned, err := plan(ctx, name, request)
		return &backfillOutput{Status: http.StatusOK, Body: encoded[runner.Plan]{planned}}, err
	})

	op = accepted("/v1/requests", "request", "Send chosen keys through the free door")
	op.MaxBodyBytes = 8 << 20
	requestKeys := atHolder(h.dispatcher, "request", repeatable, h.requestKeys)
	huma.Register(api, op, func(ctx context.Context, in *keysInput) (*reply[runner.Receipt], error) {
		selection := job.Selection{Pipeline: in.Body.Pipeline, Source: in.Body.Source}
		name, err := h.finder.find(ctx, runner.TableQuery{Selection: selection, Table: in.Body.Table})
		if err != nil {
			return nil, err
		}
		return answer(requestKeys(ctx, name, in.Body))
	})
}

func (h backfillHandlers) plan(ctx context.Context, _ *pipeline.Pipeline, request job.Request) (runner.Plan, error) {
	return h.jobs.Plan(ctx, request)
}

func (h backfillHandlers) requestKeys(
	ctx context.Context, _ *pipeline.Pipeline, request runner.KeyRequest,
) (runner.Receipt, error) {
	return h.jobs.RequestKeys(ctx, request)
}
