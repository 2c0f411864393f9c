package integration

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// withWorkers is a default backfill that prints the share of its time that it had each number of workers.
func (r rig) withWorkers(name string, reach func(*server) string, flags ...string) side {
	return r.intoEmpty(name, func(target *server) *service {
		s := withURLs(r.b, r.source.URL(), reach(target), append(flags, "--tables", benchSchema+".*")...).start()
		id := s.backfill(fmt.Sprintf(`{"schema": %q}`, benchSchema)).ID
		levels, looks := map[int]int{}, 0
		for state := ""; state != "done" && state != "failed"; looks++ {
			levels[s.status().Sources[0].Workers]++
			state = decoded[jobStatus](r.b, s.call("GET", fmt.Sprint("/v1/jobs/", id), ""), 200).State
			throttle(100 * time.Millisecond)
		}
		fmt.Print(name, ":")
		for _, level := range slices.Sorted(maps.Keys(levels)) {
			fmt.Printf(" %d workers for %d%%;", level, 100*levels[level]/looks)
		}
		fmt.Println()
		return s
	})
}

// raceWorkers sets the level that freedoor finds beside a ceiling of four.
func (r rig) raceWorkers(work string, reach func(*server) string) {
	r.race(work, r.withWorkers("By default", reach), r.withWorkers("At most four workers", reach, "--max-workers", "4"))
}

func (r rig) delayedWorkers() {
	r.raceWorkers("A target 100 ms away", func(target *server) string { return farURL(r.b, target, 100*time.Millisecond) })
}

func (r rig) throttledWorkers() {
	r.raceWorkers("A target that takes 10 MB a second", func(target *server) string {
		wire := networkTo(r.b, target)
		wire.narrow(10e6)
		return wire.url()
	})
}
