package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/freedoor/freedoor/internal/wait"
)

const (
	// heapBytes is how large the heap may grow between two collections, if what is in use leaves room.
	heapBytes = 56 << 20
	// The bounds of the garbage, in percent of what is in use.
	leastGarbage, mostGarbage = 40, 400
	tunePeriod                = 100 * time.Millisecond
)

// tuneCollector lets a small heap grow further than Go would, and a large one less far. Rows pass through at
// hundreds of megabytes a second. By default a copy would spend much of its time on collecting them, and yet need
// twice the memory that it uses. It returns when ctx ends, or at once if the user has set GOGC.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var percent int
	wait.Every(ctx, tunePeriod, func() {
		metrics.Read(inUse)
		wanted := garbagePercent(inUse[0].Value.Uint64())
		if wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	})
}

func garbagePercent(inUse uint64) int {
	room := int(100*heapBytes/max(inUse, 1<<20)) - 100
	return min(max(room, leastGarbage), mostGarbage)
}
