package numbering

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/firn-id/firn/pkg/serial"
)

// The first letter of a row's name gives its kind. No key or ref has a line break, so one parts them.
// A row's value is the format and then its fields, as decimal numbers with spaces between.
const (
	totalsLetter = 't' // alone
	periodLetter = 'p' // then the period
	keyLetter    = 'k' // then the period and the key
	refLetter    = 'r' // then the key and the ref

	totalsName = string(totalsLetter)
)

func periodRowName(period serial.Date) string {
	return string(periodLetter) + strconv.Itoa(int(period))
}

func keyRowName(period serial.Date, key string) string {
	return string(keyLetter) + strconv.Itoa(int(period)) + "\n" + key
}

func refRowName(key, ref string) string { return string(refLetter) + key + "\n" + ref }

// row lists its fields in their stored order.
type row interface{ fields() []*int64 }

// totalsRow has how far the root has risen for numbers, and how far for losses when that was last
// looked at. All that was lost had been drawn before lossMs.
type totalsRow struct{ issued, skip, lossMs int64 }

// periodRow has the part of the skip that predates the period, and so concerns none of its keys.
type periodRow struct{ skipped int64 }

// keyRow has a key's next number, which includes so much of the skip.
type keyRow struct{ next, skipped int64 }

// refRow has the numbers that a ref was given. expiresMs is 0 if it is kept for good.
type refRow struct{ date, first, count, expiresMs int64 }

func (r *totalsRow) fields() []*int64 { return []*int64{&r.issued, &r.skip, &r.lossMs} }
func (r *periodRow) fields() []*int64 { return []*int64{&r.skipped} }
func (r *keyRow) fields() []*int64    { return []*int64{&r.next, &r.skipped} }
func (r *refRow) fields() []*int64    { return []*int64{&r.date, &r.first, &r.count, &r.expiresMs} }

func (r *refRow) expiredAt(nowMs int64) bool { return r.expiresMs != 0 && r.expiresMs <= nowMs }

func encodeRow(r row) string {
	text := strconv.AppendInt(make([]byte, 0, 48), format, 10)
	for _, field := range r.fields() {
		text = strconv.AppendInt(append(text, ' '), *field, 10)
	}
	return string(text)
}

// decodeRow leaves the row as it is if the value is empty.
func decodeRow(name, value string, into row) error {
	if value == "" {
		return nil
	}
	words, fields := strings.Split(value, " "), into.fields()
	valid := len(words) == 1+len(fields) && words[0] == strconv.Itoa(format)
	for i := 0; valid && i < len(fields); i++ {
		number, err := strconv.ParseInt(words[i+1], 10, 64)
		*fields[i], valid = number, err == nil && number >= 0
	}
	if !valid {
		return unreadable(fmt.Sprintf("the row %.60q of a keyed tag", name))
	}
	return nil
}

// Letters are the kinds of row, in the order in which to copy them. The totals come first, and the root
// must be read afterwards: whatever is drawn meanwhile then counts as lost, and is skipped.
const Letters = totalsName + string(periodLetter) + string(keyLetter) + string(refLetter)
