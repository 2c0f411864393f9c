package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/freedoor/freedoor/internal/fault"
	"github.com/freedoor/freedoor/internal/pipeline"
)

type pipelinePath struct {
	Name string `path:"name"`
}

type waitRequest struct {
	Timeout string `json:"timeout,omitempty" doc:"Such as 90s or 5m; 60s if left out."`
}

type waitInput struct {
	Name string `path:"name"`
	Body *waitRequest
}

func (s Service) pipelineRoutes(api huma.API) {
	huma.Register(api, operation(http.MethodGet, "/v1/pipelines", "list-pipelines", "List the pipelines, with state, lag and position"), s.listPipelines)
	huma.Register(api, operation(http.MethodGet, "/v1/pipelines/{name}", "get-pipeline", "Describe one pipeline"), s.getPipeline)
	huma.Register(api, operation(http.MethodGet, "/v1/pipelines/{name}/tables", "list-tables", "List a pipeline's tables"), s.listTables)
	huma.Register(api, operation(http.MethodPost, "/v1/pipelines/{name}/wait", "wait", "Wait until the target has all that the sources have committed, requests too"), s.wait)
}

func (s Service) pipeline(name string) (*pipeline.Pipeline, error) {
	p, err := s.Pipelines.Find(name)
	if err != nil {
		return nil, huma.Error404NotFound(err.Error())
	}
	return p, nil
}

// pipelineFilter checks a name that may be empty.
func (s Service) pipelineFilter(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	_, err := s.pipeline(name)
	return name, err
}

func (s Service) listPipelines(ctx context.Context, _ *struct{}) (*reply[list[pipeline.Status]], error) {
	var all list[pipeline.Status]
	for _, p := range s.Pipelines.All() {
		all.Items = append(all.Items, p.Status(ctx))
	}
	return &reply[list[pipeline.Status]]{all}, nil
}

func (s Service) getPipeline(ctx context.Context, in *pipelinePath) (*reply[pipeline.Status], error) {
	p, err := s.pipeline(in.Name)
	if err != nil {
		return nil, err
	}
	return &reply[pipeline.Status]{p.Status(ctx)}, nil
}

func (s Service) wait(ctx context.Context, in *waitInput) (*reply[pipeline.Status], error) {
	var err error
	timeout := time.Minute
	if given := orZero(in.Body).Timeout; given != "" {
		if timeout, err = time.ParseDuration(given); err != nil || timeout <= 0 {
			return nil, huma.Error422UnprocessableEntity("timeout must be a positive duration, such as 90s or 5m")
		}
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	p, err := s.acrossReloads(limited, in.Name, func(p *pipeline.Pipeline) error { return p.Wait(limited) })
	if p == nil {
		return nil, err
	}
	status := p.Status(ctx)
	switch {
	case err == nil:
		return &reply[pipeline.Status]{status}, nil
	case errors.Is(err, pipeline.ErrPaused):
		return nil, problemOf(err)
	case fault.Is(err):
		return nil, huma.Error409Conflict(fmt.Sprintf("pipeline %s is stopped: %v", p.Name, err))
	case ctx.Err() != nil:
		return nil, huma.Error503ServiceUnavailable("freedoor is shutting down")
	case status.Error != "":
		return nil, huma.Error504GatewayTimeout(fmt.Sprintf("pipeline %s has not caught up in %s: %s", p.Name, timeout, status.Error))
	default:
		return nil, huma.Error504GatewayTimeout(fmt.Sprintf("pipeline %s has not caught up in %s, and is still working; wait again, or with a longer timeout", p.Name, timeout))
	}
}
