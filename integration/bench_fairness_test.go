package integration

import (
	"fmt"
	"testing"
	"time"
)

// BenchmarkFairness times a backfill alone, and beside work that competes with it for the door.
func BenchmarkFairness(b *testing.B) {
	for _, method := range []string{"buffer", "range"} {
		b.Run("shards/"+method, func(b *testing.B) {
			r := rig{b: b}
			r.race("16 merged shards by `"+method+"`",
				r.churned("With no writer", method, false, false),
				r.churned("Under the writer", method, true, false),
				r.churned("Under the writer, with a kill", method, true, true))
		})
	}
	b.Run("flood", func(b *testing.B) {
		r := rig{source: benchServer(b), rows: 200_000}.in(b)
		r.source.exec(plainTable+"INSERT INTO shop.t SELECT n, n FROM %s", series(r.rows))
		createFloodedTables(r.source, floodedRows)
		r.race("200,000 rows by `buffer`", r.flooded("Alone", false), r.flooded("Beside a flood of single keys", true))
	})
}

// churned has new servers for each run, since the writer changes the source.
func (r rig) churned(name, method string, written, killed bool) side {
	return side{name, func() sample {
		r.source = benchServer(r.b)
		defer r.source.close()
		target := benchServer(r.b)
		defer target.close()
		shards := newChurnedShards(r.source, target, 16, 8000)
		ours := shards.follow(r.b)
		s := r.timed(target, func() {
			if written {
				writer := shards.churn(r.b)
				defer writer.stop()
			}
			id := ours.backfill(fmt.Sprintf(`{"schema": "shop", "method": %q}`, method)).ID
			if killed {
				ours.until(id, "is half done", func(j jobStatus) bool { return j.RowsDone > 64_000 })
				ours.kill()
				ours.start()
			}
			ours.finished(id)
		})
		ours.wait()
		shards.expectEqual(r.b)
		return s.ended(ours)
	}}
}

const floodedRows = 1000

// flooded counts until the keys have been served too.
func (r rig) flooded(name string, flooding bool) side {
	return side{name, func() sample {
		target := benchServer(r.b)
		defer target.close()
		ours := follow(r.b, r.source, target, "shop.*")
		s := r.timed(target, func() {
			if flooding {
				began, asker := time.Now(), flood(r.b, r.source, floodedRows, 0)
				defer func() {
					asker.stop()
					r.b.Logf("%.0f keys a second", float64(asker.done.Load())/time.Since(began).Seconds())
				}()
			}
			ours.must("backfill", "shop.t", "--method", "buffer")
			ours.wait()
		})
		expectEqual(r.b, r.source, target, "shop.t")
		return s.ended(ours)
	}}
}
