package shortcode

import (
	"fmt"
	"strings"
	"unicode"
)

// maxTypedBytes bounds the input of Decode. A widest code, full-width and spaced, fits twice over.
const maxTypedBytes = 256

// Codec maps the numbers from 0 to [Format.MaxNumber] one to one onto codes. It is safe for
// concurrent use.
type Codec struct {
	format      Format
	permutation permutation
	prefixSum   byte // where the check character starts from
}

// NewCodec returns the codec of a format, or the error of [Format.Validate].
func NewCodec(format Format) (*Codec, error) {
	if err := format.Validate(); err != nil {
		return nil, err
	}
	c := &Codec{format: format, permutation: t3{}}
	if format.Scheme == SchemeKeyed {
		c.permutation = newFeistel(format.Key, format.Length)
	}
	if format.CheckPrefix {
		c.prefixSum = prefixSum(format.Prefix)
	}
	return c, nil
}

// Format keeps the cipher's round keys out of every verb of package fmt.
func (c *Codec) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "%+v", c.format) }

// Encode returns the code of a number. A number out of range is an error.
func (c *Codec) Encode(number int64) (string, error) {
	code, err := c.AppendCode(make([]byte, 0, 32), number)
	return string(code), err
}

// AppendCode is Encode into the caller's buffer.
func (c *Codec) AppendCode(dst []byte, number int64) ([]byte, error) {
	if number < 0 || number > c.format.MaxNumber() {
		return dst, fmt.Errorf("%w number %d: codes of length %d hold 0 to %d", ErrInvalid, number, c.format.Length, c.format.MaxNumber())
	}
	d, length := c.permutation.shuffle(number), c.format.Length
	if c.format.Check {
		d[length] = checkDigit(c.prefixSum, d[:length])
		length++
	}
	dst = append(dst, c.format.Prefix...)
	for _, digit := range d[:length] {
		dst = append(dst, Alphabet[digit])
	}
	return dst, nil
}

// Decode returns the number of a code as a person typed it: in any case, with spaces and hyphens,
// or in full-width characters. Anything else is an error that wraps [ErrInvalid] and says what is
// wrong; look-alikes are never guessed at.
func (c *Codec) Decode(typed string) (int64, error) {
	if len(typed) > maxTypedBytes {
		return 0, fmt.Errorf("%w code: it has %d bytes, and codes have %d characters", ErrInvalid, len(typed), c.format.Width())
	}
	d, err := c.readDigits(typed)
	if err != nil {
		return 0, fmt.Errorf("%w code %q: %w", ErrInvalid, typed, err)
	}
	if length := c.format.Length; c.format.Check && d[length] != checkDigit(c.prefixSum, d[:length]) {
		return 0, fmt.Errorf("%w code %q: its check character does not match, so a character is wrong or two are swapped", ErrInvalid, typed)
	}
	number, ok := c.permutation.unshuffle(d)
	if !ok {
		return 0, fmt.Errorf("%w code %q: no number has it", ErrInvalid, typed)
	}
	return number, nil
}

func (c *Codec) readDigits(typed string) (d digits, err error) {
	prefix, count := c.format.Prefix, 0
	for position, r := range []rune(typed) {
		plain, counts := normalise(r)
		if !counts {
			continue
		}
		digit := strings.IndexRune(Alphabet, plain)
		switch {
		case count < len(prefix):
			if plain != rune(prefix[count]) {
				return d, fmt.Errorf("character %d, %q, is wrong: codes start with %q", position+1, r, prefix)
			}
		case digit < 0:
			return d, fmt.Errorf("character %d, %q, is in no code: they have a to z and 2 to 9, without l and o", position+1, r)
		case count < c.format.Width():
			d[count-len(prefix)] = byte(digit)
		}
		count++
	}
	if count != c.format.Width() {
		return d, fmt.Errorf("it has %d characters, and codes have %d", count, c.format.Width())
	}
	return d, nil
}

// normalise returns a typed character in lower-case ASCII where it has such a form, and false for
// one that only separates.
func normalise(r rune) (plain rune, counts bool) {
	const fullWidthOffset = '！' - '!'
	if r >= '！' && r <= '～' {
		r -= fullWidthOffset
	}
	if r >= 'A' && r <= 'Z' {
		r += 'a' - 'A'
	}
	// A Japanese keyboard gives ー for the hyphen key; Cf is what pasting brings along unseen.
	return r, !unicode.IsSpace(r) && r != 'ー' && !unicode.In(r, unicode.Dash, unicode.Cf)
}
