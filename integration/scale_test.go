package integration

import (
	"fmt"
	"testing"
	"time"
)

// BenchmarkBackfill shows how time and memory grow with a table. Run it with make bench.
func BenchmarkBackfill(b *testing.B) {
	for _, rows := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			source := sharedServer(b, "source")
			source.exec("CREATE DATABASE shop; CREATE TABLE shop.big (id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL)")
			fill(source, "shop.big", rows)
			for _, method := range []string{"buffer", "range"} {
				target := sharedServer(b, "target")
				s := follow(b, source, target, "shop.*")
				began := time.Now()
				s.must("backfill", "shop.big", "--method", method)
				b.ReportMetric(time.Since(began).Seconds(), method+"-s")
				s.stop()
				b.ReportMetric(float64(s.peakMiB()), method+"-MiB")
				expectSameChecksum(b, source, target, "shop.big")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkManyTables times each stage for 2,000 tables of ten rows, and counts connections.
func BenchmarkManyTables(b *testing.B) {
	source, target := pair(b)
	source.exec("CREATE DATABASE shop")
	for n := range 2000 {
		source.exec("CREATE TABLE shop.t%d (id INT PRIMARY KEY, v INT); INSERT INTO shop.t%[1]d SELECT n, n FROM %s", n, series(10))
	}
	timed := func(stage string, do func()) {
		began := time.Now()
		do()
		b.ReportMetric(time.Since(began).Seconds(), stage+"-s")
	}
	source.exec("FLUSH STATUS")
	target.exec("FLUSH STATUS")
	s := withFlags(b, source, target, "--tables", "shop.*")
	timed("first-start", func() { s.start() })
	s.stop()
	timed("restart", func() { s.start() })
	timed("first-rows", func() {
		s.until(s.backfill(`{"schema": "shop"}`).ID, "has rows", func(j jobStatus) bool { return j.RowsDone > 0 })
	})
	timed("rest", func() { s.must("jobs", "watch", "1") })
	for name, server := range map[string]*server{"source": source, "target": target} {
		var variable string
		var most float64
		if _, err := fmt.Sscan(server.text("SHOW GLOBAL STATUS LIKE 'Max_used_connections'"), &variable, &most); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(most, name+"-connections")
	}
	s.stop()
	b.ReportMetric(float64(s.peakMiB()), "MiB")
	b.ReportMetric(0, "ns/op")
	expectEqual(b, source, target, "shop.t0", "shop.t999", "shop.t1999")
}
