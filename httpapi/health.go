package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
)

type health struct {
	Status string `json:"status"`
}

func (s Service) healthRoutes(api huma.API) {
	open := func(op huma.Operation) huma.Operation {
		op.Security = []map[string][]string{{}}
		return op
	}
	huma.Register(api, open(operation(http.MethodGet, "/healthz", "health", "Tell that the process is alive")),
		func(context.Context, *struct{}) (*reply[health], error) { return &reply[health]{health{"ok"}}, nil })
	huma.Register(api, open(operation(http.MethodGet, "/readyz", "ready", "Tell whether every stream is following its source, or is paused")),
		func(context.Context, *struct{}) (*reply[health], error) {
			for _, p := range s.Pipelines.All() {
				if !p.Ready() {
					return nil, huma.Error503ServiceUnavailable("a stream is not following its source; /v1/pipelines says why")
				}
			}
			return &reply[health]{health{"ok"}}, nil
		})
}
