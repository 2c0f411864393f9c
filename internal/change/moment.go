package change

import "time"

// Moment is a time by a source's clock, in microseconds since 1970. Within one
// session of a stream, each transaction has a later one than the one before.
type Moment int64

// MomentOf returns the moment of a time.
func MomentOf(t time.Time) Moment { return Moment(t.UnixMicro()) }

// Time is in UTC.
func (m Moment) Time() time.Time { return time.UnixMicro(int64(m)).UTC() }
