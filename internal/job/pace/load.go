package pace

import (
	"cmp"
	"context"
	"fmt"

	"github.com/freedoor/freedoor/internal/job"
)

const defaultThreads, defaultLagSeconds = 32, 5

// load is how busy a source is, and how far its live changes are behind.
type load struct {
	lagSeconds float64
	threads    int
}

func measure(ctx context.Context, source Source) (load, error) {
	lag, err := source.LagSeconds()
	if err != nil {
		return load{}, err
	}
	threads, err := source.ThreadsRunning(ctx)
	return load{lagSeconds: lag, threads: threads}, err
}

// reasonToWait returns "" if there is none.
func (l load) reasonToWait(source string, pace job.Pace) string {
	maxLag := cmp.Or(pace.MaxLagSeconds, defaultLagSeconds)
	maxThreads := cmp.Or(pace.MaxThreadsRunning, defaultThreads)
	switch {
	case l.lagSeconds > float64(maxLag):
		const lags = "live changes from %s lag by %.0f s, and max_lag_seconds is %d"
		return fmt.Sprintf(lags, source, l.lagSeconds, maxLag)
	case l.threads > maxThreads:
		const busy = "source %s is busy: %d threads are running, and max_threads_running is %d"
		return fmt.Sprintf(busy, source, l.threads, maxThreads)
	default:
		return ""
	}
}

// nearlyBusy reports whether more than three quarters of the threads that a job allows are running.
func (l load) nearlyBusy(pace job.Pace) bool {
	return 4*l.threads > 3*cmp.Or(pace.MaxThreadsRunning, defaultThreads)
}
