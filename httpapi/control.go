package httpapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/pipeline"
)

type skipInput struct {
	Name string `path:"name"`
	Body pipeline.Skipping
}

type positionInput struct {
	Name string `path:"name"`
	Body pipeline.Move
}

// Reloaded is what a reload has done.
type Reloaded struct {
	Changes []config.Change `json:"changes" doc:"A pipeline that is changed has been restarted."`
	Notes   []string        `json:"notes" doc:"What is left to do, such as a backfill."`
}

func (s Service) controlRoutes(api huma.API) {
	toggle := func(name, summary string, do func(*pipeline.Pipeline, context.Context) error) {
		huma.Register(api, operation(http.MethodPost, "/v1/pipelines/{name}/"+name, name, summary), func(ctx context.Context, in *pipelinePath) (*reply[pipeline.Status], error) {
			p, err := s.acrossReloads(ctx, in.Name, func(p *pipeline.Pipeline) error { return do(p, ctx) })
			if p == nil {
				return nil, err
			}
			defer s.Jobs.Wake()
			return answer(p.Status(ctx), err)
		})
	}
	toggle("pause", "Stop writing to the target, across restarts too", (*pipeline.Pipeline).Pause)
	toggle("resume", "Let a paused pipeline go on", (*pipeline.Pipeline).Resume)
	huma.Register(api, operation(http.MethodPost, "/v1/pipelines/{name}/skip", "skip", "Go on without what has stopped a stream"), s.skip)
	huma.Register(api, operation(http.MethodPut, "/v1/pipelines/{name}/position", "position", "Follow a source from another place"), s.position)
	huma.Register(api, operation(http.MethodPost, "/v1/reload", "reload", "Read the configuration file again"),
		func(ctx context.Context, _ *struct{}) (*reply[Reloaded], error) { return answer(s.Reload(ctx)) })
}

// acrossReloads calls do, and again if a reload restarts the pipeline meanwhile.
// If there is no such pipeline it returns nil and a problem.
func (s Service) acrossReloads(ctx context.Context, name string, do func(*pipeline.Pipeline) error) (*pipeline.Pipeline, error) {
	for {
		p, err := s.pipeline(name)
		if err == nil {
			err = do(p)
		}
		if !errors.Is(err, pipeline.ErrReplaced) {
			return p, err
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return p, ctx.Err()
		}
	}
}

func (s Service) skip(_ context.Context, in *skipInput) (*reply[pipeline.Skipped], error) {
	p, err := s.pipeline(in.Name)
	if err != nil {
		return nil, err
	}
	return answer(p.Skip(in.Body))
}

func (s Service) position(ctx context.Context, in *positionInput) (*reply[pipeline.Moved], error) {
	p, err := s.pipeline(in.Name)
	if err != nil {
		return nil, err
	}
	return answer(p.Move(ctx, in.Body))
}
