package retl

import (
	"cmp"
	"sync"
	"time"
)

// A worker is one turn of large chunks that runs beside others.
const (
	// FirstWorkers is the level from which a search begins. MaxWorkers is the highest ceiling.
	FirstWorkers, MaxWorkers = 4, 64
	// minWorkers keeps a turn that waits for a lock from holding up all others.
	minWorkers = 2

	// A round has at least roundTurns turns. A level that has won a trial is kept for restRounds.
	roundTurns, restRounds = 8, 4
	// A higher level must bring this share of the speed that its further workers could, and
	// a lower one may lose this share of what its fewer workers could.
	gainShare, lossShare = 1.0 / 3, 1.0 / 4

	// After a back-off there is no other for backOffPause, and no search for searchPause.
	backOffPause, searchPause = time.Second, 5 * time.Second
	// forgetAfter is how long a level outlasts the last turn of a job.
	forgetAfter = 30 * time.Second
)

// workerLimit finds how many workers the servers can use: the fewest that give nearly all of the speed.
// It does no I/O, is told the time, and is safe for concurrent use.
//
// It measures the speed at one level for a round of turns, and then at a higher or a lower one. If that is better it
// goes on in the same direction. If not it goes back, rests, and tries the other. So the level rises while the
// workers wait for a network or the servers have idle cores, and falls while they only queue behind each other.
type workerLimit struct {
	mu sync.Mutex
	// ceiling is the user's, or 0 for FirstWorkers.
	ceiling int
	search  search
	// lastTurn is when a job's turn last ended, and backedOff when the last back-off was.
	lastTurn, backedOff time.Time
}

// search is the state of a workerLimit. Its zero value is the beginning.
type search struct {
	// level is 0 until it first changes.
	level int
	round round
	// before is the level that is being challenged, with its speed. It is 0 outside a trial.
	before      int
	beforeSpeed float64
	// down is the direction of the next trial. settled says that one has failed, so that steps are small.
	down, settled bool
}

// round adds up the turns that began at one level.
type round struct {
	began time.Time
	// rests is how many rounds' turns it is to have beyond its own.
	rests int
	turns int
	// bytes and busy are the turns' work and time. running sums the turns that ran beside each, itself included.
	bytes, running int
	busy           time.Duration
	// full says that a turn ran beside as many as were allowed.
	full bool
}

// speed is in bytes a second. By Little's law it is one worker's speed times their number. Unlike a count of the
// bytes in a span of time, it does not depend on where in their turns the workers were at its ends.
func (r round) speed() float64 {
	return float64(r.bytes) / r.busy.Seconds() * float64(r.running) / float64(r.turns)
}

// turnSample describes a job's turn that has ended well.
type turnSample struct {
	began, ended time.Time
	bytes        int
	// running is how many large turns ran at its beginning, itself included.
	running int
}

// level returns how many workers may run now.
func (w *workerLimit) level(now time.Time) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.lastTurn) > forgetAfter && now.Sub(w.backedOff) > forgetAfter {
		w.search = search{}
	}
	return w.current()
}

func (w *workerLimit) current() int { return w.bounded(cmp.Or(w.search.level, FirstWorkers)) }

func (w *workerLimit) bounded(level int) int {
	return min(max(level, minWorkers), cmp.Or(w.ceiling, FirstWorkers))
}

// record takes a turn into account, and may change the level.
func (w *workerLimit) record(turn turnSample) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastTurn = turn.ended
	r := &w.search.round
	if turn.began.Before(r.began) {
		return
	}
	r.turns++
	r.bytes += turn.bytes
	r.running += turn.running
	r.busy += turn.ended.Sub(turn.began)
	r.full = r.full || turn.running >= w.current()
	if r.turns >= (1+r.rests)*max(roundTurns, w.current()) && r.busy > 0 {
		w.endRound(turn.ended)
	}
}

func (w *workerLimit) endRound(now time.Time) {
	s, level := &w.search, w.current()
	speed, full := s.round.speed(), s.round.full
	s.round = round{began: now}
	if s.before != 0 && !worthIt(float64(level)/float64(s.before), speed/s.beforeSpeed) {
		w.turnBack(s.before)
		return
	}
	if !full { // the level is not what holds the job back
		s.before = 0
		return
	}
	next := w.bounded(s.step(level))
	if next == level {
		w.turnBack(level)
		return
	}
	s.before = level
	s.beforeSpeed = speed
	s.level = next
}

// turnBack ends a search in one direction, and rests at a level.
func (w *workerLimit) turnBack(level int) {
	s := &w.search
	s.level = level
	s.before = 0
	s.down = !s.down
	s.settled = true
	s.round.rests = restRounds - 1
}

func (s *search) step(level int) int {
	switch {
	case s.down:
		return level - max(level/3, 1)
	case s.settled:
		return level + max(level/2, 1)
	default:
		return 2 * level
	}
}

// worthIt judges a trial, by how many times the workers and the speed have become.
func worthIt(workers, speed float64) bool {
	if workers > 1 {
		return speed-1 >= gainShare*(workers-1)
	}
	return 1-speed <= lossShare*(1-workers)
}

// backOff halves the level. More workers would get a larger share of a busy server, so speed alone never would.
func (w *workerLimit) backOff(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.backedOff) < backOffPause {
		return
	}
	w.backedOff = now
	w.search = search{level: w.bounded(w.current() / 2), round: round{began: now.Add(searchPause)}, settled: true}
}
