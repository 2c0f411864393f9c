package retl

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// servers take a turn's bytes at a fixed speed on each of their cores, after a delay that needs no core.
type servers struct {
	cores       int
	delay, work time.Duration
}

// levels runs turns against the servers, each up to a fifth faster or slower, and returns the level after each.
func (s servers) levels(w *workerLimit, now *time.Time, turns int) (levels []int) {
	random := rand.New(rand.NewPCG(1, 1))
	for range turns {
		running := w.level(*now)
		took := max(s.delay+s.work, s.work*time.Duration(running)/time.Duration(s.cores))
		took = time.Duration(float64(took) * (0.8 + 0.4*random.Float64()))
		began := *now
		*now = now.Add(took / time.Duration(running))
		w.record(turnSample{began: began, ended: began.Add(took), bytes: 1 << 20, running: running})
		levels = append(levels, w.level(*now))
	}
	return levels
}

func median(levels []int) int { return slices.Sorted(slices.Values(levels))[len(levels)/2] }

func TestWorkersFindTheLevelThatTheServersCanUse(t *testing.T) {
	const work = 50 * time.Millisecond
	for name, c := range map[string]struct {
		servers
		ceiling, least, most int
	}{
		"a throttled target": {servers{cores: 1, work: work}, 64, 2, 2},
		"four cores":         {servers{cores: 4, work: work}, 64, 4, 6},
		"thirty-two cores":   {servers{cores: 32, work: work}, 64, 28, 48},
		"a delayed link":     {servers{cores: 2, work: work, delay: 7 * work}, 64, 14, 24},
		"a low ceiling":      {servers{cores: 32, work: work}, 6, 6, 6},
		"a ceiling of one":   {servers{cores: 32, work: work}, 1, 1, 1},
	} {
		now := noon
		levels := c.levels(&workerLimit{ceiling: c.ceiling}, &now, 3000)
		if level := median(levels[500:]); level < c.least || level > c.most {
			t.Errorf("%s: mostly %d workers, want %d to %d", name, level, c.least, c.most)
		}
		if highest := slices.Max(levels); highest > c.ceiling {
			t.Errorf("%s: %d workers, above the ceiling", name, highest)
		}
	}
}

func TestWorkersBackOffAndComeBack(t *testing.T) {
	now := noon
	w := &workerLimit{ceiling: 16}
	large := servers{cores: 32, work: 50 * time.Millisecond}
	large.levels(w, &now, 60)
	for _, want := range []int{8, 4, 2, 2} {
		w.backOff(now)
		w.backOff(now) // the turns that ran together report the same cause
		if level := w.level(now); level != want {
			t.Fatalf("%d workers after a back-off, want %d", level, want)
		}
		now = now.Add(backOffPause)
	}
	if levels := large.levels(w, &now, 100); slices.Max(levels) != 2 {
		t.Errorf("right after a back-off the levels are %v", levels)
	}
	if level := median(large.levels(w, &now, 2000)); level != 16 {
		t.Errorf("later there are %d workers, want the ceiling", level)
	}
	if level := w.level(now.Add(2 * forgetAfter)); level != FirstWorkers {
		t.Errorf("the next job begins with %d workers", level)
	}
}

func TestWorkersDoNotRiseWhileSomeAreIdle(t *testing.T) {
	w := &workerLimit{ceiling: 16}
	now := noon
	for range 200 {
		w.record(turnSample{began: now, ended: now.Add(time.Second), bytes: 1 << 20, running: 1})
		now = now.Add(time.Second)
		if level := w.level(now); level != FirstWorkers {
			t.Fatalf("%d workers for a job that keeps one busy", level)
		}
	}
}
