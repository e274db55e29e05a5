package auth

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// AddTinyidToken appends a line that lets a secret use the tags, unless the file has the secret. It
// never changes a line, since an operator may have narrowed it, and names the scopes that one lacks.
func AddTinyidToken(path, secret string, tags []string) (name string, added bool, err error) {
	if secret == "" || len(tags) == 0 {
		return "", false, errors.New("a token needs a secret and a tag")
	}
	var scopes []string
	for _, tag := range tags {
		scopes = append(scopes, Seq.Scope()+":"+tag)
	}
	if err := checkScopes(scopes); err != nil {
		return "", false, err
	}
	var byHash map[secretHash]*Token
	text, err := readTokensFile(path)
	if err == nil && strings.TrimSpace(text) != "" {
		byHash, err = parseTokens(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", false, fmt.Errorf("tokens file %s: %w", path, err)
	}

	if known := byHash[sha256.Sum256([]byte(secret))]; known != nil {
		var lacking []string
		for i, tag := range tags {
			if !known.Has(Seq) && !known.HasOn(tag, Seq) {
				lacking = append(lacking, scopes[i])
			}
		}
		if len(lacking) > 0 {
			return known.Name, false, fmt.Errorf("its line in %s lacks scopes that it has in Tinyid; add %s", path, strings.Join(lacking, " "))
		}
		return known.Name, false, nil
	}
	name = unusedName(byHash)
	line := formatLine(name, secret, scopes) + "\n"
	if text != "" && !strings.HasSuffix(text, "\n") {
		line = "\n" + line
	}
	if err := appendLine(path, line); err != nil {
		return "", false, fmt.Errorf("cannot add to the tokens file: %w", err)
	}
	return name, true, nil
}

// unusedName numbers the tokens, because names are logged and so must not derive from a secret.
func unusedName(byHash map[secretHash]*Token) string {
	used := map[string]bool{}
	for _, token := range byHash {
		used[token.Name] = true
	}
	for number := 1; ; number++ {
		if name := fmt.Sprint("tinyid-", number); !used[name] {
			return name
		}
	}
}

func appendLine(path, line string) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var start [2]byte
	_, _ = file.ReadAt(start[:], 0) // a shorter file has no byte order mark
	if mark := string(start[:]); mark == "\xff\xfe" || mark == "\xfe\xff" {
		return fmt.Errorf("%s is in UTF-16; save it as UTF-8", path)
	}
	if _, err := file.WriteString(line); err != nil {
		return err
	}
	return file.Sync()
}
