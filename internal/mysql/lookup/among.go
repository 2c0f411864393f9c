package lookup

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/freedoor/freedoor/internal/change"
)

// Among is In for a read. Integers that lie close together are found by one scan,
// which is several times faster than a descent of the index for each.
func (t *Table) Among(keys []change.Key) string {
	const minKeys, maxSpread = 16, 3
	column := &t.as.Columns[t.as.Key[0]]
	if len(keys) < minKeys || len(t.as.Key) > 1 || column.Kind() != change.Int {
		return t.In(keys...)
	}
	low, high := int64(math.MaxInt64), int64(0)
	list := make([]string, len(keys))
	consecutive := true
	for i, key := range keys {
		n, err := strconv.ParseInt(string(key), 10, 64)
		if err != nil || n < 0 {
			return t.In(keys...)
		}
		consecutive = consecutive && (i == 0 || n-1 == high)
		low, high = min(low, n), max(high, n)
		list[i] = string(key)
	}
	if consecutive {
		return fmt.Sprintf("%s BETWEEN %d AND %d", t.Columns(), low, high)
	}
	if high-low > maxSpread*int64(len(keys)) {
		return t.In(keys...)
	}
	return fmt.Sprintf("%s BETWEEN %d AND %d AND %[1]s+0 IN (%[4]s)", t.Columns(), low, high, strings.Join(list, ","))
}
