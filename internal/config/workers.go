package config

import (
	"fmt"
	"strconv"
)

// mostWorkers is the highest max_workers. The door has a slot for the marks of each.
const mostWorkers = 64

func parseMaxWorkers(value string) (int, error) {
	workers, err := strconv.Atoi(value)
	if err != nil || workers < 1 || workers > mostWorkers {
		return 0, fmt.Errorf("write a whole number from 1 to %d", mostWorkers)
	}
	return workers, nil
}
