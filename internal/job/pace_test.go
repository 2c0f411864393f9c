package job

import (
	"strings"
	"testing"
	"time"
)

func TestHoursInclude(t *testing.T) {
	for _, c := range []struct{ hours, day, inside, outside string }{ // the moments are in UTC
		{"", "01-15", "00:00 12:00 23:59", ""},
		{"00:00-24:00", "01-15", "00:00 12:00 23:59", ""},
		{" 1:00 - 6:30  UTC ", "01-15", "01:00 06:29", "00:59 06:30"},
		{"22:00-02:00 UTC", "01-15", "22:00 23:59 00:00 01:59", "21:59 02:00 12:00"},
		{"18:00-24:00 UTC", "01-15", "18:00 23:59", "17:59 00:00"},
		{"01:00-06:00 Asia/Shanghai", "01-15", "17:00 21:59", "16:59 22:00 01:00"},
		{"01:00-02:00 America/New_York", "01-15", "06:00 06:59", "05:59 07:00"},
		{"01:00-02:00 America/New_York", "07-15", "05:00 05:59", "04:59 06:00"},
	} {
		h, err := ParseHours(c.hours)
		if err != nil {
			t.Fatal(err)
		}
		for want, clocks := range map[bool]string{true: c.inside, false: c.outside} {
			for clock := range strings.FieldsSeq(clocks) {
				moment, err := time.Parse(time.DateTime, "2024-"+c.day+" "+clock+":00")
				if err != nil || h.Include(moment) != want {
					t.Errorf("%q includes %v: want %t (%v)", c.hours, moment, want, err)
				}
			}
		}
	}
}

func TestParseHoursRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"01:00":                 "write it like",
		"1-6":                   "write it like",
		"24:00-06:00":           "write it like",
		"01:00-24:01":           "write it like",
		"01:60-06:00":           "write it like",
		"01:00-06:00 UTC daily": "write it like",
		"03:00-3:00":            "begins where it ends",
		"00:00-00:00":           "begins where it ends",
		"01:00-06:00 Mars/Base": `"Mars/Base", which is unknown`,
	} {
		if _, err := ParseHours(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseHours(%q) = %v, want an error with %q", text, err, want)
		}
	}
}
