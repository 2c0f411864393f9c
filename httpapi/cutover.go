package httpapi

import (
	"context"
	"fmt"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/freedoor/freedoor/internal/ops/cutover"
	"github.com/freedoor/freedoor/internal/ops/readiness"
	"github.com/freedoor/freedoor/internal/pipeline"
	"github.com/freedoor/freedoor/internal/pipeline/journal"
)

// longestPause bounds max_pause.
const longestPause = 10 * time.Minute

type cutoverRequest struct {
	Fence     journal.Fence `json:"fence,omitempty" enum:"rename,none" doc:"By default that of the last switch, or else rename. With none you stop the writes yourself."`
	NoReverse bool          `json:"no_reverse,omitempty" doc:"Keep no way back. The switch then finishes the cutover."`
	MaxPause  string        `json:"max_pause,omitempty" maxLength:"32" doc:"How long writes may pause before the switch is undone; 5s by default."`
}

type cutoverInput struct {
	Name string `path:"name"`
	Body *cutoverRequest
}

type cutoverCheckInput struct {
	Name      string        `path:"name"`
	Fence     journal.Fence `query:"fence" enum:"rename,none"`
	NoReverse bool          `query:"no_reverse"`
	MaxPause  string        `query:"max_pause" maxLength:"32"`
}

func registerCutover(api huma.API, d dispatcher, service *cutover.Service) {
	const path = "/v1/pipelines/{name}/cutover"
	check := atHolder(d, "check-cutover", repeatable, service.Check)
	op := get(path+"/check", "check-cutover", "Say what is ready for the next switch, and what does not move by itself")
	huma.Register(api, op, func(ctx context.Context, in *cutoverCheckInput) (*reply[readiness.Report], error) {
		options, err := cutoverRequest{Fence: in.Fence, NoReverse: in.NoReverse, MaxPause: in.MaxPause}.options()
		if err != nil {
			return nil, err
		}
		return answer(check(ctx, in.Name, options))
	})

	registerSwitch := func(op huma.Operation, to journal.Side) {
		do := func(ctx context.Context, p *pipeline.Pipeline, o cutover.Options) (journal.CutoverStatus, error) {
			return service.Switch(ctx, p, to, o)
		}
		call := atHolder(d, op.OperationID, once, do)
		huma.Register(api, op, func(ctx context.Context, in *cutoverInput) (*reply[journal.CutoverStatus], error) {
			options, err := orZero(in.Body).options()
			if err != nil {
				return nil, err
			}
			return answer(call(ctx, in.Name, options))
		})
	}
	registerSwitch(post(path, "cutover", "Fence the sources, and make the target the live side"), journal.Target)
	registerSwitch(post(path+"/back", "cutover-back", "Fence the target, and make the source live"), journal.Source)

	finish := atHolder(d, "cutover-finish", repeatable,
		func(ctx context.Context, p *pipeline.Pipeline, _ struct{}) (journal.CutoverStatus, error) {
			return service.Finish(ctx, p)
		})
	op = post(path+"/finish", "cutover-finish", "End the way back")
	huma.Register(api, op, func(ctx context.Context, in *pipelinePath) (*reply[journal.CutoverStatus], error) {
		return answer(finish(ctx, in.Name, struct{}{}))
	})
}

func (r cutoverRequest) options() (cutover.Options, error) {
	options := cutover.Options{Fence: r.Fence, NoReverse: r.NoReverse}
	if r.MaxPause == "" {
		return options, nil
	}
	var err error
	options.MaxPause, err = time.ParseDuration(r.MaxPause)
	if err != nil || options.MaxPause <= 0 || options.MaxPause > longestPause {
		detail := fmt.Sprintf("max_pause (--max-pause) must be a positive duration up to %s, such as 5s", longestPause)
		return options, huma.Error422UnprocessableEntity(detail)
	}
	return options, nil
}
