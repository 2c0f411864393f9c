package integration

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// BenchmarkCutover measures the longest time without a write, as a client sees it that switches at the command's end.
func BenchmarkCutover(b *testing.B) {
	const tables = 100
	r := rig{b: b, source: benchServer(b)}.in(b)
	target := benchServer(b)
	r.source.exec("CREATE DATABASE " + benchSchema)
	for n := range tables {
		r.source.exec("CREATE TABLE %s.t%d (id INT AUTO_INCREMENT PRIMARY KEY, k INT); INSERT INTO %[1]s.t%[2]d (k) SELECT n FROM %s", benchSchema, n, series(100))
	}
	var s *service
	pause := func(from, to *server, args ...string) sample {
		var longest time.Duration
		measured := r.timed(target, func() {
			longest = longestGap(b, from, to, tables, func() { s.must(append([]string{"cutover", "--yes"}, args...)...) })
		})
		s.wait()
		measured.value = longest
		return measured
	}
	r.race("Cut 100 tables over, pause in writes",
		side{"first switch", func() sample {
			// Each run begins as a pipeline that has never been cut over.
			if s != nil {
				s.must("cutover", "--back", "--yes")
				s.must("cutover", "--finish", "--yes")
				s.stop()
				target.wipe()
			}
			s = r.follower(target).copyAll()
			return pause(r.source, target)
		}},
		side{"back", func() sample { return pause(target, r.source, "--back") }},
		side{"there again", func() sample { return pause(r.source, target) }},
	)
}

// longestGap writes to each table in turn, on from until move returns and then on to.
func longestGap(b *testing.B, from, to *server, tables int, move func()) (longest time.Duration) {
	var live atomic.Pointer[server]
	var written atomic.Int64
	live.Store(from)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var client sync.WaitGroup
	client.Go(func() {
		for last := time.Now(); ctx.Err() == nil; throttle(2 * time.Millisecond) {
			_, err := live.Load().DB().Exec(fmt.Sprintf("INSERT INTO %s.t%d (k) VALUES (1)", benchSchema, written.Load()%int64(tables)))
			if err == nil {
				longest, last = max(longest, time.Since(last)), time.Now()
				written.Add(1)
			} else if errorNumber(err) != noSuchTable {
				b.Error(err)
			}
		}
	})
	advance := func() {
		goal := written.Load() + int64(tables)
		eventually(b, "the client writes", func() bool { return written.Load() >= goal })
	}
	advance()
	move()
	live.Store(to)
	advance()
	stop()
	client.Wait()
	return longest
}
