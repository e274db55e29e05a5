package cli

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const hidden = "[hidden: it may hold a password]"

var (
	// secretPattern matches URLs and the drivers' own connection strings that have a password.
	secretPattern  = regexp.MustCompile(`(?is):.*@|(password|pwd)\s*=`)
	wellFormedFlag = regexp.MustCompile(`^--?[a-z-]+=`)
	quotedPattern  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// hideSecrets removes passwords from an error's text. Errors quote what they could not read, whole or
// in part, and that may be a database's URL that was given in the wrong place.
func hideSecrets(text string, args []string, isUsage bool) string {
	for _, input := range secretsIn(args) {
		text = quotedPattern.ReplaceAllStringFunc(text, func(quoted string) string {
			// A store's error may rightly quote a piece of its URL, such as the user's name.
			piece, _ := strconv.Unquote(quoted)
			if piece != "" && (isUsage && strings.Contains(input, piece) || strings.HasPrefix(input, piece) && strings.ContainsAny(piece, ":=")) {
				return hidden
			}
			return quoted
		})
		text = strings.ReplaceAll(text, input, hidden)
	}
	return text
}

// secretsIn returns the arguments, flag values and FIRN_ variables that may hold a password.
func secretsIn(args []string) []string {
	inputs := slices.Clone(args)
	for _, entry := range slices.Concat(args, os.Environ()) {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "-") || strings.HasPrefix(name, variablePrefix) {
			inputs = append(inputs, value)
		}
	}
	return slices.DeleteFunc(inputs, func(input string) bool {
		return wellFormedFlag.MatchString(input) || !secretPattern.MatchString(input)
	})
}
