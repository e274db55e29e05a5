package cli

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParsersReadWhatIsPrinted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.Int64().Draw(t, "number")
		if got, err := ParseNumber[int64](fmt.Sprintf("%0*d", rapid.IntRange(1, 25).Draw(t, "width"), number)); got != number || err != nil {
			t.Errorf("number: got %d, %v", got, err)
		}
		if got, err := ParseDuration(time.Duration(number).String()); (err != nil) != (number < 0) || err == nil && int64(got) != number {
			t.Errorf("duration: got %d, %v", got, err)
		}
		moment := time.UnixMilli(rapid.Int64Range(1e11, 2e14).Draw(t, "Unix ms")).UTC()
		zone := time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "quarter hours"))
		for _, text := range []string{fmt.Sprint(moment.UnixMilli()), moment.In(zone).Format(time.RFC3339Nano)} {
			if got, err := ParseTime(text); !got.Equal(moment) || err != nil {
				t.Errorf("%s: got %s, %v", text, got, err)
			}
		}
		day := moment.Format(time.DateOnly)
		start, startErr := ParseTime(day)
		end, endErr := ParseEnd(day)
		if startErr != nil || endErr != nil || moment.Before(start) || moment.After(end) || end.Sub(start) != 24*time.Hour-time.Millisecond {
			t.Errorf("%s: got %s, %v to %s, %v", day, start, startErr, end, endErr)
		}
	})
}

func FuzzParseFlagValues(f *testing.F) {
	for _, seed := range []string{"010", "0x10", "-1", "9223372036854775808", "1h5ms", "2026-01-31", "2026-01-31T12:00:00+01:00", "1798193896000", "none"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		number, numberErr := ParseNumber[int64](text)
		exact, isDecimal := new(big.Int).SetString(text, 10)
		if (numberErr == nil) != (isDecimal && exact.IsInt64()) || numberErr == nil && number != exact.Int64() {
			t.Errorf("number: got %d, %v; want %v", number, numberErr, exact)
		}
		duration, durationErr := ParseDuration(text)
		if again, err := ParseDuration(duration.String()); again != duration || err != nil {
			t.Errorf("duration: %s became %s, %v", duration, again, err)
		}
		start, timeErr := ParseTime(text)
		if end, err := ParseEnd(text); (err == nil) != (timeErr == nil) || end.Before(start) || start.Location() != time.UTC {
			t.Errorf("time: %s, %v; as an end: %s, %v", start, timeErr, end, err)
		}
		rate, rateErr := ParseRate(text)
		if rateErr == nil && text != "none" && !(rate > 0 && rate < 1e9) {
			t.Errorf("rate: got %v", rate)
		}
		for _, err := range []error{numberErr, durationErr, timeErr, rateErr} {
			if err != nil && (len(err.Error()) > 600 || strings.ContainsAny(err.Error(), "\n\x1b")) {
				t.Errorf("not one short line: %q", err)
			}
		}
	})
}
