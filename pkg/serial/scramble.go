package serial

import (
	"crypto/sha256"
	"encoding/binary"
)

// scrambleRounds is the number that NIST's FF1 uses.
const scrambleRounds = 10

// scramble permutes the numbers of so many digits, in an order of its own for each key and period.
// It is frozen: any other order would repeat numbers that were issued.
//
// The digits are split in two halves. Each round adds to one half a keyed hash of the other, and any
// such round can be undone, so no two numbers give the same result.
func scramble(secret [SecretBytes]byte, key string, period Date, digits int, number int64) int64 {
	seed := binary.BigEndian.AppendUint32(append(make([]byte, 0, 64), secret[:]...), uint32(period))
	var block [sha256.Size + 9]byte
	*(*[sha256.Size]byte)(block[:]) = sha256.Sum256(append(seed, key...))

	sizes := [2]uint64{uint64(powerOfTen(digits / 2)), uint64(powerOfTen(digits - digits/2))}
	halves := [2]uint64{uint64(number) / sizes[1], uint64(number) % sizes[1]}
	for round := range scrambleRounds {
		half := round % 2
		block[sha256.Size] = byte(round)
		binary.BigEndian.PutUint64(block[sha256.Size+1:], halves[1-half])
		sum := sha256.Sum256(block[:])
		halves[half] = (halves[half] + binary.BigEndian.Uint64(sum[:])%sizes[half]) % sizes[half]
	}
	return int64(halves[0]*sizes[1] + halves[1])
}
