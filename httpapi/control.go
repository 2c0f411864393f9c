package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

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

func (s Service) controlRoutes(api huma.API) {
	toggle := func(name, summary string, do func(*pipeline.Pipeline, context.Context) error) {
		call := atHolder(s, name, repeatable, func(ctx context.Context, p *pipeline.Pipeline, _ struct{}) (pipeline.Status, error) {
			defer s.Jobs.Wake()
			err := do(p, ctx)
			return p.Status(ctx), err
		})
		huma.Register(api, operation(http.MethodPost, "/v1/pipelines/{name}/"+name, name, summary), func(ctx context.Context, in *pipelinePath) (*reply[pipeline.Status], error) {
			return answer(call(ctx, in.Name, struct{}{}))
		})
	}
	toggle("pause", "Stop writing to the target, across restarts too", (*pipeline.Pipeline).Pause)
	toggle("resume", "Let a paused pipeline go on", (*pipeline.Pipeline).Resume)

	skip := atHolder(s, "skip", once, func(ctx context.Context, p *pipeline.Pipeline, order pipeline.Skipping) (pipeline.Skipped, error) {
		return p.Skip(ctx, order)
	})
	huma.Register(api, operation(http.MethodPost, "/v1/pipelines/{name}/skip", "skip", "Go on without what has stopped a stream"),
		func(ctx context.Context, in *skipInput) (*reply[pipeline.Skipped], error) {
			return answer(skip(ctx, in.Name, in.Body))
		})

	move := atHolder(s, "position", once, func(ctx context.Context, p *pipeline.Pipeline, order pipeline.Move) (pipeline.Moved, error) {
		moved, err := p.Move(ctx, order)
		return moved, problemOf(err) // as a problem it is final, for a move that was cut short may have been saved
	})
	huma.Register(api, operation(http.MethodPut, "/v1/pipelines/{name}/position", "position", "Follow a source from another place"),
		func(ctx context.Context, in *positionInput) (*reply[pipeline.Moved], error) {
			return answer(move(ctx, in.Name, in.Body))
		})
}
