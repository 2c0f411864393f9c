package backfill

import (
	"strconv"

	"github.com/freedoor/freedoor/internal/change"
)

// denseSteps is how many steps may be counted off after one that the source has measured.
const denseSteps = 15

// denseRun spares the source from reading each row twice, once to find the end of its step. Where the keys are
// integers with few gaps, the next n numbers are a step: it may have fewer rows than n, but never more.
type denseRun struct{ left int }

// measured is told each step that the source has found.
func (d *denseRun) measured(table *change.Table, step Step) {
	d.left = 0
	if len(table.Key) != 1 || table.Columns[table.Key[0]].Kind() != change.Int {
		return
	}
	span, ok := spanOf(step.Keys)
	if ok && span <= uint64(step.Rows+step.Rows/4) {
		d.left = denseSteps
	}
}

// next returns the first n numbers of a range, if they are likely to be a step. The last step is always measured.
func (d *denseRun) next(keys change.Range, n int) (_ Step, ok bool) {
	span, ok := spanOf(keys)
	if d.left == 0 || !ok || span <= uint64(n) {
		return Step{}, false
	}
	d.left--
	after, _ := numberOf(keys.After)
	keys.UpTo = change.Key(strconv.FormatInt(after+int64(n), 10)).Bound()
	return Step{Keys: keys, Rows: n, More: true}, true
}

// spanOf returns how many integers a range has, if it has two ends that are in rising order.
func spanOf(keys change.Range) (span uint64, ok bool) {
	after, hasAfter := numberOf(keys.After)
	upTo, hasUpTo := numberOf(keys.UpTo)
	return uint64(upTo) - uint64(after), hasAfter && hasUpTo && after < upTo
}

func numberOf(bound *[]byte) (number int64, ok bool) {
	if bound == nil {
		return 0, false
	}
	number, err := strconv.ParseInt(string(*bound), 10, 64)
	return number, err == nil
}
