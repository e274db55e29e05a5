package serial

import (
	"fmt"
	"strconv"
	"time"

	"github.com/firn-id/firn/pkg/segment"
)

// Date is a day in a tag's zone, written as a number such as 20261225.
type Date int32

// String returns the day as 2026-12-25, or "" for 0.
func (d Date) String() string {
	if d == 0 {
		return ""
	}
	return fmt.Sprintf("%04d-%02d-%02d", int(d/10000), int(d/100%100), int(d%100))
}

// Printer spells the numbers of one definition. It is safe for concurrent use.
type Printer struct {
	format format
	zone   *time.Location
	reset  Reset
	secret [SecretBytes]byte
	dated  bool
	end    int64
}

// NewPrinter fails as [Definition.Validate] does, and for a scrambled format without a secret.
func NewPrinter(d Definition) (*Printer, error) {
	f, zone, err := d.parse()
	if err != nil {
		return nil, err
	}
	if f.count(scrambledField) > 0 && len(d.Secret) != SecretBytes {
		return nil, fmt.Errorf("%w secret of %d bytes: want %d", segment.ErrInvalid, len(d.Secret), SecretBytes)
	}
	p := &Printer{format: f, zone: zone, reset: d.Reset, dated: f.count(yearField, shortYearField, monthField, dayField) > 0, end: f.end()}
	copy(p.secret[:], d.Secret)
	return p, nil
}

// Dated reports whether the numbers depend on a clock.
func (p *Printer) Dated() bool { return p.dated }

// End returns the first number that cannot be printed.
func (p *Printer) End() int64 { return p.end }

// Date returns the day of a moment.
func (p *Printer) Date(t time.Time) Date {
	year, month, day := t.In(p.zone).Date()
	return Date(year*10000 + int(month)*100 + day)
}

// Period returns the first day of the date's period, or 0 for a tag that never resets.
func (p *Printer) Period(date Date) Date {
	switch p.reset {
	case Daily:
		return date
	case Monthly:
		return date/100*100 + 1
	case Yearly:
		return date/10000*10000 + 101
	default:
		return 0
	}
}

// Print spells a number, from 0 to before End, that was drawn on the date.
func (p *Printer) Print(key string, date Date, number int64) string {
	text := make([]byte, 0, 64)
	for _, piece := range p.format {
		switch piece.field {
		case plainText:
			text = append(text, piece.text...)
		case keyField:
			text = append(text, key...)
		case numberField:
			text = appendPadded(text, number, piece.digits)
		case scrambledField:
			text = appendPadded(text, scramble(p.secret, key, p.Period(date), piece.digits, number), piece.digits)
		case yearField:
			text = appendPadded(text, int64(date/10000), 4)
		case shortYearField:
			text = appendPadded(text, int64(date/10000%100), 2)
		case monthField:
			text = appendPadded(text, int64(date/100%100), 2)
		case dayField:
			text = appendPadded(text, int64(date%100), 2)
		}
	}
	return string(text)
}

func appendPadded(text []byte, number int64, digits int) []byte {
	plain := strconv.AppendInt(make([]byte, 0, 20), number, 10)
	for range digits - len(plain) {
		text = append(text, '0')
	}
	return append(text, plain...)
}
