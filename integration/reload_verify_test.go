package integration

import (
	"fmt"
	"strconv"
	"testing"
)

// A file takes messages as Kafka does, and like it cannot be read back.
func TestAReloadOntoMessagesFailsAVerificationAndNothingElse(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable+"INSERT INTO shop.t SELECT n, n FROM %s", series(2000))
	file := newMessageFile(t)
	rest := fmt.Sprintf("state: %q\npipelines: [{name: p, from: a, to: t, tables: [shop.*]}]", target.URL())
	s := configured(t, rest, target, source).start()
	made := s.call("POST", "/v1/verifications", `{"schema": "shop", "max_rows_per_second": 10}`)
	id := decoded[jobStatus](t, made, 202).ID
	s.must("backfill", "shop.*")
	s.until(id, "runs", func(j jobStatus) bool { return j.State == "running" })

	s.edit("t: {url: "+strconv.Quote(target.URL()), "t: {url: "+strconv.Quote(file.target())).must("reload")
	j := s.ended(id)
	if j.State != "failed" {
		t.Errorf("the verification is %s", j.State)
	}
	mentions(t, j.Error, "cannot be read back", "Cure: ")
	source.exec("INSERT INTO shop.t VALUES (9001, 1)")
	s.wait()
	if got := file.read(); len(got) != 1 {
		t.Errorf("the file has %d messages, want the one insert", len(got))
	}
}
