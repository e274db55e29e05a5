package serial

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// field is the name between a format's braces, or empty for plain text.
type field string

const (
	plainText      field = ""
	numberField    field = "n"
	scrambledField field = "scrambled"
	keyField       field = "key"
	yearField      field = "yyyy"
	shortYearField field = "yy"
	monthField     field = "mm"
	dayField       field = "dd"
)

// maxDigits is the most that an int64 has room for in every case.
const maxDigits = 18

type piece struct {
	field  field
	text   string
	digits int
}

type format []piece

var (
	textOrField = regexp.MustCompile(`[^{}]+|\{[^{}]*\}|[{}]`)
	knownField  = regexp.MustCompile(`^\{(?:(n|key|yyyy|yy|mm|dd)|(n|scrambled):([0-9]+))\}$`)
)

func parseFormat(text string) (f format, _ error) {
	if checkText("", text, maxFormatBytes) != nil {
		return nil, fmt.Errorf("want at most %d bytes of UTF-8, with no control character", maxFormatBytes)
	}
	for _, part := range textOrField.FindAllString(cmp.Or(text, "{n}"), -1) {
		switch match := knownField.FindStringSubmatch(part); {
		case !strings.ContainsAny(part, "{}"):
			f = append(f, piece{text: part})
		case match == nil:
			return nil, fmt.Errorf("%s is none of {n}, {n:6}, {scrambled:8}, {key}, {yyyy}, {yy}, {mm} and {dd}", part)
		case match[1] != "":
			f = append(f, piece{field: field(match[1])})
		default:
			digits, err := strconv.Atoi(match[3])
			if err != nil || digits < 1 || digits > maxDigits {
				return nil, fmt.Errorf("%s must have 1 to %d digits", part, maxDigits)
			}
			f = append(f, piece{field: field(match[2]), digits: digits})
		}
	}
	return f, nil
}

func (f format) count(fields ...field) (count int) {
	for _, p := range f {
		if slices.Contains(fields, p.field) {
			count++
		}
	}
	return count
}

// checkFits refuses a format that could print two numbers alike, unless it leaves out the key. All but the
// key and the number has a fixed width, so it is enough that the text parts those two and names the period.
func (f format) checkFits(d Definition) error {
	namesYear := f.count(yearField, shortYearField) > 0
	namesMonth := namesYear && f.count(monthField) > 0
	namesDay := namesMonth && f.count(dayField) > 0
	switch {
	case f.count(numberField, scrambledField) != 1:
		return errors.New("it needs exactly one of {n}, {n:6} and {scrambled:8}")
	case f.count(keyField) > 0 && !d.Keyed:
		return errors.New("only a keyed tag has a {key}")
	case f.count(keyField) > 1:
		return errors.New("it may have {key} only once")
	case f.runsKeyIntoNumber():
		return errors.New("keys such as a and a1 could get the same text; put a character that is no digit between {key} and the number, as in {key}-{n:6}")
	case d.Reset == Daily && !namesDay:
		return errors.New("with a daily reset its numbers would repeat; give it the whole date, as in {yyyy}{mm}{dd}-{n:6}")
	case d.Reset == Monthly && !namesMonth:
		return errors.New("with a monthly reset its numbers would repeat; give it the year and the month, as in {yyyy}{mm}-{n:6}")
	case d.Reset == Yearly && !namesYear:
		return errors.New("with a yearly reset its numbers would repeat; give it the year, as in {yyyy}-{n:6}")
	}
	return nil
}

// runsKeyIntoNumber reports whether only digits part the key from a number that can grow, so that the
// text does not show where one ends.
func (f format) runsKeyIntoNumber() bool {
	key := slices.IndexFunc(f, func(p piece) bool { return p.field == keyField })
	number := slices.IndexFunc(f, func(p piece) bool { return p.field == numberField })
	parts := func(p piece) bool { return strings.Trim(p.text, "0123456789") != "" }
	return key >= 0 && number >= 0 && !slices.ContainsFunc(f[min(key, number):max(key, number)], parts)
}

// end returns the first number that the format cannot print.
func (f format) end() int64 {
	if i := slices.IndexFunc(f, func(p piece) bool { return p.field == scrambledField }); i >= 0 {
		return powerOfTen(f[i].digits)
	}
	return math.MaxInt64
}

func powerOfTen(exponent int) int64 { return int64(math.Pow10(exponent)) } // exact up to 10^22
