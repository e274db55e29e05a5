// Package auth reads the tokens file, and says what each token may do.
package auth

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// A secret fits one block of SHA-256, and is too long to pass for a name.
	secretPrefix      = "firn_"
	secretRandomBytes = 24
	// hashPrefix puts the format's version on every line, so that a file can be made by appending.
	hashPrefix         = "v1:sha256:"
	maxTokensFileBytes = 4 << 20
)

var (
	tokenName     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$`)
	versionedHash = regexp.MustCompile(`^v\d+:`)
	lineEnds      = strings.NewReplacer("\r\n", "\n", "\r", "\n")

	errTokenName = errors.New("want 1 to 40 ASCII letters, digits and _ . -, starting with a letter or digit")
)

type secretHash = [sha256.Size]byte

// File is the content of a tokens file. It admits nobody until it is loaded, and is safe for concurrent use.
type File struct {
	Path    string
	loading sync.Mutex // so that an older reading never replaces a newer one
	byHash  atomic.Pointer[map[secretHash]*Token]
}

// NewToken returns a random secret and its line for a tokens file.
func NewToken(name string, scopes []string) (line, secret string, err error) {
	if !tokenName.MatchString(name) {
		return "", "", fmt.Errorf("token name %.40q: %w", name, errTokenName)
	}
	if err := checkScopes(scopes); err != nil {
		return "", "", err
	}
	var random [secretRandomBytes]byte
	_, _ = rand.Read(random[:]) // never fails
	secret = secretPrefix + hex.EncodeToString(random[:])
	return formatLine(name, secret, scopes), secret, nil
}

func checkScopes(scopes []string) error {
	trial := Token{byName: map[string]Rights{}}
	for _, scope := range scopes {
		if err := trial.grant(scope); err != nil {
			return fmt.Errorf("scope %.40q: %w", scope, err)
		}
	}
	return nil
}

func formatLine(name, secret string, scopes []string) string {
	return fmt.Sprintf("%s %s%x %s", name, hashPrefix, sha256.Sum256([]byte(secret)), cmp.Or(strings.Join(scopes, " "), scopeAll))
}

// Load reads the file, or keeps the old tokens and says which line is wrong, quoting none of it.
func (t *File) Load() error {
	t.loading.Lock()
	defer t.loading.Unlock()
	text, err := readTokensFile(t.Path)
	if err != nil {
		return fmt.Errorf("cannot read the tokens file: %w", err)
	}
	byHash, err := parseTokens(text)
	if err != nil {
		return fmt.Errorf("tokens file %s: %w", t.Path, err)
	}
	t.byHash.Store(&byHash)
	return nil
}

// Find returns a secret's token, or nil. It compares hashes, so its timing reveals no secret.
func (t *File) Find(secret []byte) *Token {
	byHash := t.byHash.Load()
	if byHash == nil || len(secret) == 0 {
		return nil
	}
	return (*byHash)[sha256.Sum256(secret)]
}

func readTokensFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, utf.BOMOverride(transform.Nop)), maxTokensFileBytes+1))
	if len(text) > maxTokensFileBytes {
		return "", fmt.Errorf("%s is over %d MiB; check the path", path, maxTokensFileBytes>>20)
	}
	return string(text), err
}

func parseTokens(text string) (map[secretHash]*Token, error) {
	// A file that is being rewritten is empty for a moment, which must not lock every client out.
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("it is empty; add a line from `firn token new NAME`, or only a # comment to admit nobody")
	}
	byHash, number := map[secretHash]*Token{}, 0
	for line := range strings.Lines(lineEnds.Replace(text)) {
		number++
		line, _, _ = strings.Cut(line, "#")
		// Files that were joined may have a byte order mark on any line.
		fields := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == '\ufeff' })
		if len(fields) == 0 {
			continue
		}
		hash, parsed, err := parseToken(fields)
		if err == nil && byHash[hash] != nil {
			err = errors.New("an earlier line has the same hash; put all of a token's scopes on one line")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		byHash[hash] = parsed
	}
	return byHash, nil
}

func parseToken(fields []string) (secretHash, *Token, error) {
	if len(fields) < 3 {
		return secretHash{}, nil, errors.New("want a name, a hash and one or more scopes, as `firn token new NAME` prints them")
	}
	if !tokenName.MatchString(fields[0]) {
		return secretHash{}, nil, fmt.Errorf("the name: %w", errTokenName)
	}
	if !strings.HasPrefix(fields[1], "v1:") && versionedHash.MatchString(fields[1]) {
		return secretHash{}, nil, errors.New("its format is not v1, the only one that this firn reads; upgrade firn")
	}
	digits, prefixed := strings.CutPrefix(fields[1], hashPrefix)
	hash, err := hex.DecodeString(digits)
	if !prefixed || err != nil || len(hash) != sha256.Size {
		return secretHash{}, nil, errors.New("the hash: want " + hashPrefix + " and 64 hexadecimal digits, not the secret itself")
	}
	parsed := &Token{Name: fields[0], byName: map[string]Rights{}}
	for i, scope := range fields[2:] {
		if err := parsed.grant(scope); err != nil {
			return secretHash{}, nil, fmt.Errorf("scope %d: %w", i+1, err)
		}
	}
	return secretHash(hash), parsed, nil
}
