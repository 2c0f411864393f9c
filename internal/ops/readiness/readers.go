package readiness

import (
	"slices"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/fault"
)

// checkReaders warns of other pipelines that follow the tables on the source, where no application will write them.
func checkReaders(f *facts, r *Result) {
	for _, other := range f.Others {
		for _, s := range f.sources {
			shared := sharedTables(f.Pipeline, s, other)
			if len(shared) > 0 && other.Name != f.Pipeline.Name {
				const cause = "the pipeline %s copies %s too, and gets none of their changes after the switch"
				r.warn(fault.Textf(cause, other.Name, someOf(shared)),
					fault.Textf("give those tables a pipeline that follows the target"))
			}
		}
	}
}

func sharedTables(own config.Pipeline, s *source, other config.Pipeline) (shared []string) {
	at := slices.IndexFunc(own.From, func(from config.Source) bool { return from.Name == s.Name })
	isSame := func(from config.Source) bool { return at >= 0 && from.Endpoint.Addr == own.From[at].Endpoint.Addr }
	if !slices.ContainsFunc(other.From, isSame) {
		return nil
	}
	for _, m := range s.Tables {
		_, copies := other.Router.Route(m.Source.Name)
		if copies {
			shared = append(shared, m.Source.Name.String())
		}
	}
	return shared
}
