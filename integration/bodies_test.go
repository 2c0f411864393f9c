package integration

import (
	"fmt"
	"strings"
	"testing"
)

// repeated is a JSON list of n items, each formatted with its number.
func repeated(format string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func (a answer) shortProblem(t *testing.T, status int, want ...string) {
	t.Helper()
	if len(a.body) > 8<<10 {
		t.Errorf("the answer has %d bytes: %.200s", len(a.body), a.body)
		return
	}
	a.problem(t, status, want...)
}

func TestHugeBodiesAreRefusedInLittleMemory(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := follow(t, source, target, "shop.*")
	keys := `{"table": "shop.t", "keys": [` + repeated(`{"id":"%d"}`, 480_000) + "]}"
	refuse := func(body string, status int, want string) {
		const allocated = "go_memstats_alloc_bytes_total"
		before := s.sample(allocated)
		s.call("POST", "/v1/requests", body).shortProblem(t, status, want)
		if mib := int(s.sample(allocated)-before) >> 20; mib > 20 {
			t.Errorf("to say %q took %d MiB, garbage included", want, mib)
		}
	}
	for body, want := range map[string]string{
		keys: "body.keys has more than 10000 items",
		`{"keys": [{` + repeated(`"c%d":""`, 500_000) + "}]}":                   "body.keys[0] has more than 64 members",
		`{"table": "` + strings.Repeat("x", 7<<20) + `"}`:                       "body.table is longer than",
		`{"keys": ` + strings.Repeat("[", 7<<20):                                "nested more than",
		`{"keys": [` + strings.Repeat("["+repeated("%d", 999)+"],", 1500) + "]": "names and values",
	} {
		refuse(body, 422, want)
	}
	refuse(keys+keys, 413, "8388608")
}

func TestNoErrorEchoesALargeInput(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	all := newReplicas(t, source, target, target, "pipelines: [{name: p, from: a, to: t, tables: [shop.*]}]")[:2]
	all[0].start()
	all[1].start()
	holder, others := all.around("p")
	long := strings.Repeat("x", 50_000)
	for _, s := range []*service{holder, others[0]} { // the other relays what it cannot judge itself
		for _, c := range []struct {
			route, body string
			status      int
		}{
			{"POST /v1/requests", `{"table": "shop.t", "keys": [` + repeated(`{"id":%d}`, 10_000) + "]}", 422},
			{"POST /v1/requests", `{"table": "shop.` + long + `", "keys": [{"id": "1"}]}`, 422},
			{"POST /v1/requests", `{"table": "shop.t", "keys": [{"id": "` + long + `"}]}`, 422},
			{"POST /v1/requests", `{"table": "` + long, 400},
			{"POST /v1/backfills", `{"tables": [` + repeated("%d", 9000) + "]}", 422},
			{"POST /v1/backfills", `{"schema": "` + long + `"}`, 422},
			{"POST /v1/verifications", `{"` + long + `": 1}`, 422},
			{"POST /v1/verifications", `{"schema": "shop", "pipeline": "` + long + `"}`, 422},
			{"POST /v1/rejects/retry", `{"ids": [` + repeated("%d", 100_000) + "]}", 422},
			{"POST /v1/pipelines/p/wait", `{"timeout": ["` + long + `"]}`, 422},
			{"POST /v1/pipelines/p/skip", `{"reason": "why", "source": "` + long + `"}`, 422},
			{"POST /v1/pipelines/p/recover", `{"source": "` + long + `"}`, 422},
			{"PUT /v1/pipelines/p/position", `{"reason": "why", "gtid": "` + long + `"}`, 422},
			{"PATCH /v1/jobs/1", `{"max_rows_per_second": "` + long + `"}`, 422},
			{"POST /v1/jobs/1/repair", `["` + long + `"]`, 422},
			{"GET /v1/jobs?limit=" + long, "", 422},
			{"GET /v1/pipelines/" + long, "", 404},
		} {
			method, path, _ := strings.Cut(c.route, " ")
			a := s.call(method, path, c.body)
			t.Run(fmt.Sprintf("%.30s", c.route), func(t *testing.T) { a.shortProblem(t, c.status) })
		}
	}
}
