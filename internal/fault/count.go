package fault

import "fmt"

// Count spells a number with its noun, as in "1 row" and "1200 rows". The digits are not grouped, so that a
// user can copy them into a flag, and a script can read them.
func Count[N int | int64](n N, one, several string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", several)
}
