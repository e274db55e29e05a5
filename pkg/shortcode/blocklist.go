package shortcode

import (
	"bytes"
	_ "embed"
	"fmt"
	"strings"
)

//go:embed blocklist.txt
var builtInWords string

const maxBlockedWords = 100_000

// Blocklist finds words in codes, also where digits stand in for letters. Issuing skips a number
// whose code has one, so the list never changes what a code decodes to.
type Blocklist struct {
	// starts has a bit for each word's first three letters, so that most codes need no look-up.
	starts [1 << 15 / 64]uint64
	words  map[uint16][][]byte
}

// letterOf maps a character to the letter that it is read as, from 1 to 26.
var letterOf = func() (table [256]byte) {
	for letter := range byte(26) {
		table['a'+letter] = letter + 1
	}
	for digit, letter := range []byte("oizeasgtbg") {
		table['0'+digit] = table[letter]
	}
	return table
}()

// NewBlocklist returns the built-in list of offensive English words, and the extra ones. A word
// has at least three letters or digits.
func NewBlocklist(extra ...string) (*Blocklist, error) {
	if len(extra) > maxBlockedWords {
		return nil, fmt.Errorf("%w list of %d words: want %d at most", ErrInvalid, len(extra), maxBlockedWords)
	}
	b := &Blocklist{words: map[uint16][][]byte{}}
	for _, word := range append(strings.Fields(builtInWords), extra...) {
		var letters []byte
		for _, r := range word {
			if plain, counts := normalise(r); counts {
				letters = append(letters, letterOf[min(plain, 255)])
			}
		}
		if len(letters) < 3 || bytes.IndexByte(letters, 0) >= 0 {
			return nil, fmt.Errorf("%w word %.40q: want three or more of the letters a to z and digits", ErrInvalid, word)
		}
		start := startOf(letters)
		b.starts[start/64] |= 1 << (start % 64)
		b.words[start] = append(b.words[start], letters)
	}
	return b, nil
}

func startOf(letters []byte) uint16 {
	return uint16(letters[0])<<10 | uint16(letters[1])<<5 | uint16(letters[2])
}

// Blocks reports whether a code, as [Codec.AppendCode] wrote it, contains one of the words.
func (b *Blocklist) Blocks(code []byte) bool { return b.blocksPast(code, 0) }

// blocksPast ignores words that lie wholly in the first prefixBytes, which would block every code.
func (b *Blocklist) blocksPast(code []byte, prefixBytes int) bool {
	letters := make([]byte, 0, 32)
	for _, character := range code {
		letters = append(letters, letterOf[character])
	}
	for i := 0; i+3 <= len(letters); i++ {
		start := startOf(letters[i:])
		if b.starts[start/64]&(1<<(start%64)) == 0 {
			continue
		}
		for _, word := range b.words[start] {
			if i+len(word) > prefixBytes && bytes.HasPrefix(letters[i:], word) {
				return true
			}
		}
	}
	return false
}
