package retl

import (
	"errors"
	"slices"
	"testing"
	"time"
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// beginFirst begins a turn as a queue would that has chunks of every rank. It returns nil if none may begin.
func beginFirst(s *scheduler, now time.Time) *turn {
	choice, open := s.choose(now)
	if !open {
		return nil
	}
	t := &turn{rank: choice.Ranks[0], retried: choice.Only, began: now}
	s.begin(t)
	return t
}

func TestEveryRankGetsItsTurnsWhileAllAreFull(t *testing.T) {
	s := scheduler{workers: &workerLimit{}}
	var running []*turn
	counts := map[Rank]int{}
	for range 60 {
		for next := beginFirst(&s, noon); next != nil; next = beginFirst(&s, noon) {
			running = append(running, next)
			counts[next.rank]++
		}
		if len(running) != FirstWorkers+1 {
			t.Fatalf("%d turns run at once, want the large ones and a small one", len(running))
		}
		s.end(running[0], nil, noon)
		running = running[1:]
	}
	for _, rank := range []Rank{smallRank, bulkRank, JobRank, followUpRank} {
		if counts[rank] < 12 {
			t.Errorf("rank %d had %d turns of %v", rank, counts[rank], counts)
		}
	}
}

func TestSmallChunksWaitForOneTurnUnlessThatIsSlow(t *testing.T) {
	s := scheduler{workers: &workerLimit{}}
	beginFirst(&s, noon)
	for after, want := range map[time.Duration]bool{slowTurn - 1: false, slowTurn: true} {
		if choice, _ := s.choose(noon.Add(after)); slices.Contains(choice.Ranks, smallRank) != want {
			t.Errorf("after %v the ranks are %v", after, choice.Ranks)
		}
	}
}

func TestLanesThatFailAreSetAsideAndTriedOneAtATime(t *testing.T) {
	s := scheduler{workers: &workerLimit{}}
	first, second := Lane{Table: itemsName, Job: 7}, Lane{Table: otherTable.Name}
	s.end(beginFirst(&s, noon), map[Lane]error{first: ErrLocked}, noon)
	if news := s.end(beginFirst(&s, noon), map[Lane]error{second: ErrLocked}, noon); len(news) > 0 {
		t.Errorf("the same error is news again: %v", news)
	}
	if choice, _ := s.choose(noon); choice.Only != nil || !slices.Equal(choice.Avoid, []Lane{first, second}) {
		t.Fatalf("while they rest, the choice is %+v", choice)
	}
	if causes := s.failuresOf(7); len(causes) != 1 || !errors.Is(causes[itemsName], ErrLocked) {
		t.Errorf("job 7 has the failures %v", causes)
	}

	later := noon.Add(laneRetryDelay)
	retry := beginFirst(&s, later)
	if other := beginFirst(&s, later); retry.retried == nil || *retry.retried != first || other.retried != nil {
		t.Fatalf("the turns after the rest are %+v and %+v", retry, other)
	}
	s.end(retry, nil, later)
	choice, _ := s.choose(later)
	if choice.Only == nil || *choice.Only != second {
		t.Fatalf("after the first has gone well, the choice is %+v", choice)
	}
	s.foundNone(choice, nil)
	if err := s.firstError(); err != nil {
		t.Errorf("with no chunk left, the trouble is %v", err)
	}
}

func TestLargeChunksKeepOneTurnDuringAFloodOfSingleKeys(t *testing.T) {
	s := scheduler{workers: &workerLimit{}}
	keys := &Chunk{Purpose: Request, Entries: make([]Entry, floodKeys)}
	small := &turn{rank: smallRank, began: noon, chunks: []*Chunk{keys}}
	s.begin(small)
	if beginFirst(&s, noon) == nil || beginFirst(&s, noon) != nil {
		t.Fatalf("%d turns run, want the small one and one more", len(s.turns))
	}
	s.beginStoring(small)
	if choice, _ := s.choose(noon); !slices.Equal(choice.Ranks, []Rank{smallRank}) {
		t.Errorf("while the small turn is stored, the ranks are %v", choice.Ranks)
	}
	if choice, _ := s.choose(noon.Add(2 * time.Second)); !choice.hasLargeRanks() {
		t.Errorf("after the flood, the ranks are %v", choice.Ranks)
	}
}
