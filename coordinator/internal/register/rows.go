package register

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/shortcode"
)

// format is the version of all that this package stores.
const format = 1

// The first letter of a row's name gives its kind. Its value is JSON.
const (
	totalsName   = "t"
	numberLetter = 'c' // then the code's number
	nameLetter   = 'n' // then the chosen name
	spanLetter   = 'b' // then the span's first number

	// RecordLetters and BatchLetters are the kinds of row in each of a space's books.
	RecordLetters = totalsName + string(numberLetter) + string(nameLetter)
	BatchLetters  = totalsName + string(spanLetter)
)

const recordsPrefix = base.HiddenTagPrefix + "records:"

// RecordsTag returns the tag whose book has a space's records. Its Next only counts writes.
func RecordsTag(space string) string { return recordsPrefix + space }

// IsRecordsTag reports whether RecordsTag gives such a name.
func IsRecordsTag(tag string) bool { return strings.HasPrefix(tag, recordsPrefix) }

func counterOf(space string) string { return shortcode.CounterPrefix + space }

func rowName(code shortcode.Code) string {
	if code.Number == shortcode.NoNumber {
		return string(nameLetter) + code.Text
	}
	return string(numberLetter) + strconv.FormatInt(code.Number, 10)
}

// versioned begins every row.
type versioned struct {
	Format int `json:"format"`
}

func (v versioned) version() int { return v.Format }

// recordRow is a shortcode.Record. Its times are Unix ms, or 0.
type recordRow struct {
	versioned
	// Serial rises with each write, so that of two rows that are written back, the later one stays.
	Serial     int64  `json:"serial"`
	RedeemedMs int64  `json:"redeemedMs,omitempty"`
	By         string `json:"by,omitempty"`
	Revoked    bool   `json:"revoked,omitempty"`
	Chosen     bool   `json:"chosen,omitempty"`
	Value      []byte `json:"value,omitempty"`
	EndsMs     int64  `json:"endsMs,omitempty"`
}

func (r recordRow) record() shortcode.Record {
	timeOf := func(ms int64) (t time.Time) {
		if ms != 0 {
			t = time.UnixMilli(ms).UTC()
		}
		return t
	}
	return shortcode.Record{RedeemedAt: timeOf(r.RedeemedMs), By: r.By, Revoked: r.Revoked, Chosen: r.Chosen, Value: r.Value, EndsAt: timeOf(r.EndsMs)}
}

// followedBy returns the row that replaces this one.
func (r recordRow) followedBy(next shortcode.Record) recordRow {
	msOf := func(t time.Time) int64 {
		if t.IsZero() {
			return 0
		}
		return t.UnixMilli()
	}
	return recordRow{versioned{format}, r.Serial + 1, msOf(next.RedeemedAt), next.By, next.Revoked, next.Chosen, next.Value, msOf(next.EndsAt)}
}

// replaces reports whether a noted row is to be written over the stored one. After a loss the two may
// be of different histories, and then no serial undoes a redemption.
func (r recordRow) replaces(stored recordRow) bool {
	if r.RedeemedMs != stored.RedeemedMs {
		return stored.RedeemedMs == 0
	}
	return r.Serial > stored.Serial
}

// totalsRow has Batched in the book of batches, and the rest in that of records.
type totalsRow struct {
	versioned
	Batched  int64 `json:"batched,omitempty"`
	Redeemed int64 `json:"redeemed,omitempty"`
	Chosen   int64 `json:"chosen,omitempty"`
}

// span is the numbers of one reservation. All are in the batch but those that were skipped as blocked.
type span struct {
	versioned
	Batch   string  `json:"batch"`
	First   int64   `json:"first"`
	Length  int32   `json:"length"`
	Skipped []int32 `json:"skipped,omitempty"` // rising, from First
}

func encode[Row any](row Row) string {
	data, _ := json.Marshal(row) // this package's types cannot fail
	return string(data)
}

// decode returns the zero row for an empty value.
func decode[Row interface{ version() int }](name, value string) (row Row, _ error) {
	if value != "" && (json.Unmarshal([]byte(value), &row) != nil || row.version() != format) {
		return row, fmt.Errorf("%w: the row %.70q of a code space is not valid in format %d; upgrade firn", base.ErrIncompatible, name, format)
	}
	return row, nil
}
