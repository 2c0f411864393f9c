package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/freedoor/freedoor/internal/pipeline"
)

type purgeShardsInput struct {
	Name string `path:"name"`
	Body pipeline.Purging
}

type removedShards = list[pipeline.RemovedShard]

func (s Service) shardRoutes(api huma.API) {
	find := atHolder(s, "removed-shards", repeatable, func(ctx context.Context, p *pipeline.Pipeline, _ struct{}) (removedShards, error) {
		removed, err := p.RemovedShards(ctx)
		return removedShards{Items: removed}, err
	})
	huma.Register(api, operation(http.MethodGet, "/v1/pipelines/{name}/shards", "list-removed-shards", "List the removed shards that still have rows on the target"),
		func(ctx context.Context, in *pipelinePath) (*reply[removedShards], error) {
			return answer(find(ctx, in.Name, struct{}{}))
		})

	purge := atHolder(s, "purge-shards", repeatable, func(ctx context.Context, p *pipeline.Pipeline, order pipeline.Purging) (removedShards, error) {
		purged, err := p.PurgeShards(ctx, order)
		return removedShards{Items: purged}, err
	})
	huma.Register(api, operation(http.MethodPost, "/v1/pipelines/{name}/shards/purge", "purge-shards", "Delete a removed shard's rows from the target"),
		func(ctx context.Context, in *purgeShardsInput) (*reply[removedShards], error) {
			return answer(purge(ctx, in.Name, in.Body))
		})
}
