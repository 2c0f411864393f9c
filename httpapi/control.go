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

func (s Service) controlRoutes(api huma.API) {
	huma.Register(api, operation(http.MethodPost, "/v1/pipelines/{name}/skip", "skip", "Go on without what has stopped a stream"), s.skip)
}

func (s Service) skip(_ context.Context, in *skipInput) (*reply[pipeline.Skipped], error) {
	p, err := s.pipeline(in.Name)
	if err != nil {
		return nil, err
	}
	return answer(p.Skip(in.Body))
}
