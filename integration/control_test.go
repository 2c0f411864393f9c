package integration

import (
	"strconv"
	"testing"
)

type retryAnswer struct{ Queued, Left int }

func TestControlRetryQueuesWhatItCanAndSaysWhyNotTheRest(t *testing.T) {
	source, target := pair(t)
	source.exec(plainTable)
	s := follow(t, source, target, "shop.*")
	source.exec(askSQL("shop.t", "U", "n", series(5003)))
	source.ask("shop.later", "i", "1")
	source.ask("shop.t", "X", "1")
	s.wait()
	id := target.number("SELECT id FROM retl.retl_reject WHERE reason = 'unknown_table'")
	mentions(t, s.must("rejects", "--table", "shop.later"), "ID ", "\n"+strconv.Itoa(id)+" ")
	mentions(t, s.must("rejects", "retry", strconv.Itoa(id)), "0 queued, 1 left", "no pipeline has the table shop.later")
	s.call("POST", "/v1/rejects/retry", `{"reason": "nosuch"}`).problem(t, 422)
	s.call("POST", "/v1/rejects/retry", `{"ids": []}`).problem(t, 422)
	s.refused([]string{"rejects", "retry", "--pipeline", "nosuch"}, "there is default")
	for _, choice := range [][]string{{"--job", "9"}, {"--table", "shop.other"}, {"--reason", "bad_key"}} {
		mentions(t, s.must(append([]string{"rejects", "retry"}, choice...)...), "0 queued, 0 left")
	}

	source.exec("CREATE TABLE shop.later LIKE shop.t; SET sql_log_bin = 0; INSERT INTO shop.later VALUES (1, 1); INSERT INTO shop.t SELECT n, n FROM %s", series(5002))
	if got := decoded[retryAnswer](t, s.call("POST", "/v1/rejects/retry", ""), 200); got != (retryAnswer{5004, 1}) {
		t.Errorf("the answer is %+v", got)
	}
	s.wait()
	expectEqual(t, source, target, "shop.t", "shop.later")
	s.expectRejects("bad_type shop.t 1", "not_in_source shop.t 5003")
}

func TestControlSkipTakesAReasonAndOneStoppedSource(t *testing.T) {
	a, target := pair(t)
	b := sharedServer(t, "second")
	a.exec(plainTable + "INSERT INTO shop.t VALUES (1, 1000)")
	b.exec(plainTable + "INSERT INTO shop.t VALUES (2, 1000)")
	target.exec("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, v TINYINT)")
	s := configured(t, "pipelines: [{name: p, from: [a, b], to: t, tables: [{match: shop.t, disjoint_keys: true}]}]", target, a, b).start()
	s.call("POST", "/v1/pipelines/p/skip", `{"reason": "why not"}`).problem(t, 409, "p/a is running")
	s.call("POST", "/v1/pipelines/p/skip", `{"reason": " "}`).problem(t, 422, "reason is empty")
	s.refused([]string{"skip"}, "reason")
	s.refused([]string{"skip", "--reason", "x", "--source", "c"}, "it has a, b")

	a.ask("shop.t", "U", "1")
	b.ask("shop.t", "U", "2")
	eventually(t, "both have stopped", func() bool {
		status := decoded[struct{ Sources []struct{ State string } }](t, s.call("GET", "/v1/pipelines/p", ""), 200)
		return status.Sources[0].State == "stopped" && status.Sources[1].State == "stopped"
	})
	s.refused([]string{"skip", "--reason", "too big"}, "name one as source")
	for _, name := range []string{"a", "b"} {
		mentions(t, s.must("skip", "--reason", "too big", "--source", name), "p/"+name, "table: shop.t", "Out of range")
	}
	s.wait()
	s.expectRejects("skipped shop.t 1", "skipped shop.t 2")
	mentions(t, s.must("rejects"), "too big")

	target.exec("ALTER TABLE shop.t MODIFY v INT")
	mentions(t, s.must("rejects", "retry", "--reason", "skipped"), "2 queued, 0 left")
	s.wait()
	target.expect("SELECT * FROM shop.t ORDER BY id", "1 1000, 2 1000")
	s.expectRejects()
}
