package snowflake

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// ID is a Snowflake ID. It is never negative. As text it is decimal; in JSON it is a string,
// because JavaScript rounds numbers above 2^53; in SQL it is a BIGINT.
type ID int64

// ErrInvalidID is wrapped by every error for a value that is not an ID.
var ErrInvalidID = errors.New("not an ID")

// ParseID reads a decimal ID. It takes digits only: no sign, space or exponent.
func ParseID(text string) (ID, error) {
	number, err := strconv.ParseUint(text, 10, 63)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%.40q is %w: the greatest is %d", text, ErrInvalidID, int64(math.MaxInt64))
	case err != nil:
		return 0, fmt.Errorf("%.40q is %w: want decimal digits only", text, ErrInvalidID)
	}
	return ID(number), nil
}

// String returns the ID in decimal.
func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// AppendText appends the ID in decimal. The error is always nil.
func (id ID) AppendText(dst []byte) ([]byte, error) {
	return strconv.AppendInt(dst, int64(id), 10), nil
}

// MarshalText returns the ID in decimal, which encoding/json writes as a string.
func (id ID) MarshalText() ([]byte, error) { return id.AppendText(nil) }

// UnmarshalText reads the ID as [ParseID] does.
func (id *ID) UnmarshalText(text []byte) error {
	parsed, err := ParseID(string(text))
	if err == nil {
		*id = parsed
	}
	return err
}

// UnmarshalJSON takes a string or a number. By the convention of encoding/json, null changes nothing.
func (id *ID) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if last := len(data) - 1; last > 0 && data[0] == '"' && data[last] == '"' {
		data = data[1:last]
	}
	return id.UnmarshalText(data)
}

// Value stores the ID as an integer.
func (id ID) Value() (driver.Value, error) { return int64(id), nil }

// Scan reads an integer or text column. For a nullable column, scan into sql.Null[ID].
func (id *ID) Scan(column any) error {
	switch value := column.(type) {
	case int64, uint64, string:
		return id.UnmarshalText(fmt.Append(nil, value))
	case []byte:
		return id.UnmarshalText(value)
	case nil:
		return fmt.Errorf("NULL is %w: scan into sql.Null[snowflake.ID]", ErrInvalidID)
	default:
		return fmt.Errorf("a %T is %w: use a BIGINT or text column", column, ErrInvalidID)
	}
}

// Run is a stretch of IDs that differ only in their sequence.
type Run struct {
	First ID
	Count int
	Step  int64 // from one ID to the next: 1, unless the layout has fields below the sequence
}

// At returns the run's ID number i, counting from 0.
func (r Run) At(i int) ID { return r.First + ID(int64(i)*r.Step) }

// Last returns the run's greatest ID.
func (r Run) Last() ID { return r.At(r.Count - 1) }
