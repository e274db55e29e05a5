package backfill

import (
	"strings"
	"testing"
	"time"
)

func TestTimes(t *testing.T) {
	berlin, err := ParseZone("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	local := Reading{Zone: berlin}
	for _, c := range []struct {
		reading    Reading
		text, want string // a time in UTC, or a part of the error
	}{
		{Reading{}, "2024-03-04T10:15:00.25Z", "2024-03-04 10:15:00.25"},
		{Reading{}, "2024-03-04 10:15:00.123999+08", "2024-03-04 02:15:00.123"},
		{Reading{}, "2024-03-04 10:15:00 -0330", "2024-03-04 13:45:00"},
		{Reading{}, "2024-03-04 10:15:00-00:30", "2024-03-04 10:45:00"},
		{Reading{}, "2024-03-04 10:15:00 UTC", "2024-03-04 10:15:00"},
		{Reading{}, "1709547300", "2024-03-04 10:15:00"},
		{Reading{}, "1709547300250", "2024-03-04 10:15:00.25"},
		{Reading{}, "1709547300250999", "2024-03-04 10:15:00.25"},
		{Reading{}, "1709547300.5", "2024-03-04 10:15:00.5"},
		{Reading{}, "2024-03-04 10:15:00", "--tz"},
		{Reading{}, "2024-03-04", "--tz"},
		{local, "2024/3/4 9:05", "2024-03-04 08:05:00"},
		{local, "2024年7月4日 9:05", "2024-07-04 07:05:00"},
		{local, "20240304101500", "2024-03-04 09:15:00"},
		{local, "04.03.2024 10:15", "2024-03-04 09:15:00"},
		{local, "12/25/2024 12:15:00 AM", "2024-12-24 23:15:00"},
		{local, "25/12/2024, 12:15 pm", "2024-12-25 11:15:00"},
		{local, "03/04/2024", "--date-order"},
		{Reading{Zone: time.UTC, DateOrder: "mdy"}, "03/04/2024", "2024-03-04 00:00:00"},
		{Reading{Zone: time.UTC, DateOrder: "mdy"}, "25/12/2024", "no such date"},
		{local, "25/12/24", "four digits"},
		{local, "2024-10-27 02:30:00", "twice"},
		{Reading{Zone: berlin, RepeatedHour: "first"}, "2024-10-27 02:30:00", "2024-10-27 00:30:00"},
		{Reading{Zone: berlin, RepeatedHour: "second"}, "2024-10-27 02:30:00", "2024-10-27 01:30:00"},
		{local, "2024-10-27 03:00:00", "2024-10-27 02:00:00"},
		{local, "2024-03-31 02:30:00", "skipped"},
		{local, "0000-00-00 00:00:00", "no such date"},
		{local, "2023-02-29", "no such date"},
		{local, "45355.427", "want a time"},
		{local, "1.70955E+12", "want a time"},
		{local, "2024-03-04 10:15:00 CST", "want a time"},
		{local, "NULL", "want a time"},
	} {
		unixMs, err := c.reading.parse(c.text)
		if got := time.UnixMilli(unixMs).UTC().Format("2006-01-02 15:04:05.999"); err == nil && got != c.want || err != nil && (c.want[0] == '2' || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %s, %v; want %s", c.text, got, err, c.want)
		}
	}
}
