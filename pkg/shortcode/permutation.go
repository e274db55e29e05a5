package shortcode

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"strings"
	"sync"
)

// Both permutations are frozen: issued codes must decode to the same numbers for good.

// digits is a code's characters as indexes into Alphabet, with room for the check character.
type digits [MaxLength + 1]byte

type permutation interface {
	// shuffle needs a number that fits the length.
	shuffle(number int64) digits
	// unshuffle reports false for digits that stand for a number past the greatest int64.
	unshuffle(d digits) (int64, bool)
}

// t3 is index = (n + 100000) * 17 mod 2^15, with each base-32 digit d then mapped to 7d + 3.
type t3 struct{}

func (t3) shuffle(number int64) (d digits) {
	index := (number + 100000) * 17 % 32768
	for i := range 3 {
		d[i] = byte((index>>(10-5*i)*7 + 3) & 31)
	}
	return d
}

func (t3) unshuffle(d digits) (int64, bool) {
	const inverseOf7, inverseOf17 = 23, 28913
	var index int64
	for _, digit := range d[:3] {
		index = index<<5 | (int64(digit)-3)*inverseOf7&31
	}
	return (index*inverseOf17 - 100000) & 32767, true
}

// feistelRounds is the number that NIST's FF1 uses.
const feistelRounds = 10

// feistel permutes 5 bits per character. The high half has the first length/2 characters and the
// low half the rest, so that 13 characters, 65 bits, need no wide arithmetic. Each round adds to one
// half, by XOR, the AES of the length, the round and the other half; any such round can be undone.
type feistel struct {
	cipher cipher.Block
	length int
}

// blocks saves an allocation per code: a buffer that is passed to an interface escapes.
var blocks = sync.Pool{New: func() any { return new([aes.BlockSize]byte) }}

func newFeistel(key Key, length int) feistel {
	block, _ := aes.NewCipher(key.bytes[:]) // fails only for another size of key
	return feistel{block, length}
}

func (f feistel) bits() (high, low int) {
	high = f.length / 2 * bitsPerCharacter
	return high, f.length*bitsPerCharacter - high
}

func (f feistel) rounds(halves [2]uint64, first, direction int) [2]uint64 {
	block, _ := blocks.Get().(*[aes.BlockSize]byte)
	defer blocks.Put(block)
	highBits, lowBits := f.bits()
	masks := [2]uint64{1<<highBits - 1, 1<<lowBits - 1}
	for round := first; round >= 0 && round < feistelRounds; round += direction {
		binary.BigEndian.PutUint64(block[:8], uint64(f.length)<<8|uint64(round))
		binary.BigEndian.PutUint64(block[8:], halves[1-round%2])
		f.cipher.Encrypt(block[:], block[:])
		halves[round%2] ^= binary.BigEndian.Uint64(block[:8]) & masks[round%2]
	}
	return halves
}

func (f feistel) shuffle(number int64) (d digits) {
	_, lowBits := f.bits()
	halves := f.rounds([2]uint64{uint64(number) >> lowBits, uint64(number) & (1<<lowBits - 1)}, 0, 1)
	for i := f.length - 1; i >= 0; i-- {
		half := &halves[f.halfOf(i)]
		d[i], *half = byte(*half&31), *half>>bitsPerCharacter
	}
	return d
}

func (f feistel) unshuffle(d digits) (int64, bool) {
	var halves [2]uint64
	for i, digit := range d[:f.length] {
		half := &halves[f.halfOf(i)]
		*half = *half<<bitsPerCharacter | uint64(digit)
	}
	halves = f.rounds(halves, feistelRounds-1, -1)
	_, lowBits := f.bits()
	return int64(halves[0]<<lowBits | halves[1]), halves[0]>>(63-lowBits) == 0
}

func (f feistel) halfOf(position int) int {
	if position < f.length/2 {
		return 0
	}
	return 1
}

// checkDigit returns the sum of d[i] * x^(len-i) in GF(32). Every position has its own weight, and
// none is 0, so one wrong digit or a swap of two always changes it. It goes on from the sum of any
// digits before these.
func checkDigit(sum byte, d []byte) byte {
	const modulus = 0b100101 // x^5 + x^2 + 1
	for _, digit := range d {
		if sum = (sum ^ digit) << 1; sum >= 32 {
			sum ^= modulus
		}
	}
	return sum
}

// prefixSum is checkDigit of a prefix. That has 37 characters to a digit's 32, so the sum cannot tell
// a to e from 6 to 9 and _, in that order.
func prefixSum(prefix string) (sum byte) {
	const characters = "abcdefghijklmnopqrstuvwxyz0123456789_"
	for _, character := range []byte(prefix) {
		sum = checkDigit(sum, []byte{byte(strings.IndexByte(characters, character)+1) % 32})
	}
	return sum
}
