package readiness

import (
	"testing"

	"github.com/freedoor/freedoor/internal/config"
	"github.com/freedoor/freedoor/internal/config/endpoint"
	"github.com/freedoor/freedoor/internal/mapping/route"
)

func reader(t *testing.T, address, tables string) config.Pipeline {
	pattern, err := route.Glob(tables)
	if err != nil {
		t.Fatal(err)
	}
	router, err := route.New([]route.Rule{{Match: pattern}})
	if err != nil {
		t.Fatal(err)
	}
	from := config.Source{Endpoint: endpoint.Endpoint{Addr: address}}
	return config.Pipeline{Name: "q", From: []config.Source{from}, Router: router}
}

func TestCheckReaders(t *testing.T) {
	expect(t, "readers",
		example{func(f *facts, _ *source) {
			f.Others = []config.Pipeline{reader(t, "", "shop.*")}
		}, Warning, "the pipeline q copies shop.t too"},
		example{func(f *facts, _ *source) {
			f.Others = []config.Pipeline{reader(t, "", "shop.stays"), reader(t, "elsewhere:3306", "shop.*")}
		}, OK, ""},
	)
}
