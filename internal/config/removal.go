package config

import (
	"errors"
	"strconv"
	"time"

	"github.com/freedoor/freedoor/internal/job"
)

const defaultTrashRetention = 72 * time.Hour

// DeleteLimit returns the pipeline's max_deletes, or the given default if it has none.
func (p Pipeline) DeleteLimit(byDefault int64) int64 {
	switch {
	case p.TwoWay.ToHome: // home may have rows that were never copied to the other side
		return 0
	case p.MaxDeletes != nil:
		return *p.MaxDeletes
	default:
		return byDefault
	}
}

func parseMaxDeletes(value string) (*int64, error) {
	if value == "unlimited" {
		return new(job.AnyDeletes), nil
	}
	rows, err := strconv.ParseInt(value, 10, 64)
	if err != nil || rows < 0 {
		return nil, errors.New("this is not a number of rows; write one like 1000, 0 for none, or unlimited")
	}
	return new(min(rows, job.AnyDeletes)), nil
}

func parseTrashRetention(value string) (time.Duration, error) {
	if duration, err := time.ParseDuration(value); value == "0d" || err == nil && duration == 0 {
		return 0, nil
	}
	duration, err := parseDuration(value)
	if err != nil {
		return 0, errors.New("this is not a length of time; write one like 30m, 72h or 7d, or 0 to keep nothing")
	}
	return duration, nil
}
