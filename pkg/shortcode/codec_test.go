package shortcode

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var testKey = KeyOf([16]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})

type fataler interface{ Fatal(args ...any) }

func codecOf(t fataler, f Format) *Codec {
	if f.Scheme == "" {
		f.Scheme, f.Key = SchemeKeyed, testKey
	}
	c, err := NewCodec(f)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func roundTrip(t fataler, c *Codec, number int64) string {
	code, err := c.Encode(number)
	if back, backErr := c.Decode(code); err != nil || backErr != nil || back != number || len(code) != c.format.Width() {
		t.Fatal(fmt.Sprintf("%d gives %q, %v, and back %d, %v", number, code, err, back, backErr))
	}
	return code
}

// These never change: codes that were issued must decode for good.
func TestFixedVectors(t *testing.T) {
	for _, c := range []struct {
		format Format
		codes  map[int64]string
	}{
		{Format{Scheme: SchemeT3, Length: 3}, map[int64]string{0: "hgd", 1: "hg4", 2: "hpt", 1000: "zm5", 32767: "h9n"}},
		{Format{Length: 3}, map[int64]string{0: "5xt", 1: "f7x", 32767: "4gc"}},
		{Format{Length: 6}, map[int64]string{0: "re2dsn", 1: "yumtmx", 1073741823: "8dw834"}},
		{Format{Length: 7, Check: true, Prefix: "v2"}, map[int64]string{0: "v2hwcwgthh", 123456789: "v2kgp5zjqb"}},
		{Format{Length: 13, Check: true}, map[int64]string{0: "fvih9hjfkztiij", 924365445136396295: "bde4b75nsdwbv4", 9223372036854775807: "9xfv7r5sk8tma4"}},
	} {
		for number, want := range c.codes {
			if got := roundTrip(t, codecOf(t, c.format), number); got != want {
				t.Errorf("%+v: %d gives %s, want %s", c.format, number, got, want)
			}
		}
	}
}

// A map with an inverse is one to one, and these have as many codes as numbers.
func TestShortLengthsAreBijectionsExhaustively(t *testing.T) {
	for _, f := range []Format{{Scheme: SchemeT3, Length: 3}, {Length: 3}, {Length: 4}} {
		p, seen := codecOf(t, f).permutation, make([]bool, f.MaxNumber()+1)
		for number := range f.MaxNumber() + 1 {
			d, index := p.shuffle(number), 0
			for _, digit := range d[:f.Length] {
				index = index*32 + int(digit)
			}
			if back, ok := p.unshuffle(d); seen[index] || back != number || !ok {
				t.Fatalf("%+v: %d gives %v, seen %v, and back %d", f, number, d, seen[index], back)
			}
			seen[index] = true
		}
	}
}

func anyCodec(t *rapid.T, check bool) *Codec {
	return codecOf(t, Format{
		Scheme: SchemeKeyed, Length: rapid.IntRange(MinLength, MaxLength).Draw(t, "length"), Check: check,
		Prefix: rapid.SampledFrom([]string{"", "v1", "hello"}).Draw(t, "prefix"),
		Key:    KeyOf([16]byte(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "key"))),
	})
}

func TestEveryLengthRoundTripsBothWays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := anyCodec(t, false)
		roundTrip(t, c, rapid.Int64Range(0, c.format.MaxNumber()).Draw(t, "number"))
		code := c.format.Prefix + rapid.StringMatching(fmt.Sprintf("[%s]{%d}", Alphabet, c.format.Length)).Draw(t, "code")
		if number, err := c.Decode(code); err == nil && roundTrip(t, c, number) != code || err != nil && c.format.Length < MaxLength {
			t.Fatalf("%s gives %d, %v", code, number, err)
		}
		for _, number := range []int64{-1, c.format.MaxNumber() + 1, math.MinInt64} {
			if code, err := c.Encode(number); !errors.Is(err, ErrInvalid) {
				t.Fatalf("%d gives %q, %v", number, code, err)
			}
		}
	})
}

func TestTheCheckCatchesEveryWrongCharacterAndSwap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := anyCodec(t, true)
		code := roundTrip(t, c, rapid.Int64Range(0, c.format.MaxNumber()).Draw(t, "number"))
		for i := range len(code) {
			var typos []string
			for _, wrong := range Alphabet {
				typos = append(typos, code[:i]+string(wrong)+code[i+1:])
			}
			if i > 0 {
				typos = append(typos, code[:i-1]+code[i:i+1]+code[i-1:i]+code[i+1:])
			}
			for _, typo := range typos {
				if _, err := c.Decode(typo); err == nil && typo != code {
					t.Fatalf("%s passes for %s", typo, code)
				}
			}
		}
	})
}

func TestInputAsPeopleTypeIt(t *testing.T) {
	c := codecOf(t, Format{Scheme: SchemeT3, Length: 3, Prefix: "v1"})
	for _, typed := range []string{"V1ZM5", " v1-zm5\r\n", "v1 z m 5", "Ｖ１－ｚＭ５", "v1\u3000zm5", "v1–zm5", "\ufeffv1\u200bzm5", "ｖ１ーｚｍ５"} {
		if number, err := c.Decode(typed); number != 1000 || err != nil {
			t.Errorf("%q gives %d, %v", typed, number, err)
		}
	}
	for typed, want := range map[string]string{
		"v1-zo5": "character 5, 'o'", "v1z05": "character 4, '0'", "v1_zm5": "character 3, '_'", "v1zm\u212a": "character 5",
		"v2zm5": `character 2, '2', is wrong: codes start with "v1"`, "v1zm": "has 4 characters, and codes have 5",
		"v1zm55": "has 6 characters", "": "has 0 characters", "v1zm\xff": "character 5", strings.Repeat("a", 999): "999 bytes",
	} {
		if _, err := c.Decode(typed); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", typed, err, want)
		}
	}
}

func TestTheKeyNeverPrints(t *testing.T) {
	space := Space{Format: Format{Scheme: SchemeKeyed, Length: 6, Key: KeyOf([16]byte([]byte("zzzzzzzzzzzzzzzz")))}}
	codec := codecOf(t, space.Format)
	encoded, _ := json.Marshal(space)
	text := fmt.Sprintf("%v %+[1]v %#[1]v %x %v %#[3]v %s", space, space.Format.Key, codec, encoded)
	for _, leak := range []string{"zzzz", "122", "7a7a7a7a", "0x7a,"} {
		if strings.Contains(text, leak) {
			t.Errorf("%q is in %s", leak, text)
		}
	}
}

func TestBlocklist(t *testing.T) {
	b, err := NewBlocklist("ACME", "x-y-z")
	if err != nil {
		t.Fatal(err)
	}
	for code, want := range map[string]bool{"2fuck9": true, "45s": true, "ab4cm3": true, "xyz": true, "acm": false, "hgd": false, "": false} {
		if b.Blocks([]byte(code)) != want {
			t.Errorf("%q: blocked is not %v", code, want)
		}
	}
	if b.blocksPast([]byte("passhgd"), 4) || !b.blocksPast([]byte("passhgd"), 3) {
		t.Error("only a word that reaches past the prefix may block")
	}
	for _, word := range []string{"ab", "傻瓜蛋", "a*c", "caté"} {
		if _, err := NewBlocklist(word); !errors.Is(err, ErrInvalid) {
			t.Errorf("%q: %v", word, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("v1-ＡＢ cdefgh23456k", uint8(13), true)
	f.Add("v1abc", uint8(3), false)
	f.Fuzz(func(t *testing.T, typed string, length uint8, check bool) {
		c := codecOf(t, Format{Length: min(max(int(length), MinLength), MaxLength), Check: check, Prefix: "v1"})
		if number, err := c.Decode(typed); err == nil {
			roundTrip(t, c, number)
		} else if !errors.Is(err, ErrInvalid) {
			t.Fatal(err)
		}
	})
}

func BenchmarkAppendCode(b *testing.B) {
	c, code := codecOf(b, Format{Length: 6}), make([]byte, 0, 8)
	b.ReportAllocs()
	for number := int64(0); b.Loop(); number++ {
		_, _ = c.AppendCode(code, number)
	}
}
