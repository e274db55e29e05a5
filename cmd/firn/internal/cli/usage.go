package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// usageError is an error in the command line, as opposed to one in carrying it out.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef returns an error in the command line.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// IsUsageError reports whether the fault lies in the command line.
func IsUsageError(err error) bool { return errors.As(err, new(usageError)) }

// onUsageError stops urfave/cli from printing the error and the whole help to stdout.
func onUsageError(_ *urfave.Context, err error, _ bool) error { return usageError{err} }

func rootCommand(commands []*urfave.Command) *urfave.Command {
	return &urfave.Command{Subcommands: commands, Flags: []urfave.Flag{urfave.VersionFlag}}
}

func commandNames(command *urfave.Command) (names []string) {
	for _, subcommand := range command.Subcommands {
		names = append(names, subcommand.Name)
	}
	return names
}

// TakesValue reports whether the flag is not a switch.
func TakesValue(flag urfave.Flag) bool {
	_, isSwitch := flag.(*urfave.BoolFlag)
	return !isSwitch
}

// flagPattern leaves out "-" and negative numbers, which are arguments.
var flagPattern = regexp.MustCompile(`^--?([^-0-9=][^=]*)(=)?`)

// arrange puts a command line in the only order that urfave/cli reads rightly: commands, flags,
// arguments. On the way it refuses unknown commands and flags, and surplus arguments.
func arrange(commands []*urfave.Command, args []string) ([]string, error) {
	command := rootCommand(commands)
	path, wantsHelp := []string{"firn"}, false
	var flags, operands []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		match := flagPattern.FindStringSubmatch(arg)
		switch {
		case arg == "--":
			operands, i = append(operands, args[i+1:]...), len(args)
		case arg == "help" && i == 0, match != nil && slices.Contains(urfave.HelpFlag.Names(), match[1]):
			wantsHelp = true
		case match != nil:
			flag, err := lookUpFlag(command, path, match[1])
			if err != nil {
				return nil, err
			}
			if TakesValue(flag) && match[2] == "" {
				if i++; i == len(args) || strings.HasPrefix(args[i], "--") {
					return nil, Usagef("--%s needs a value; see %s --help", match[1], strings.Join(path, " "))
				}
				arg += "=" + args[i]
			}
			flags = append(flags, arg)
		case command.Command(arg) != nil:
			command, path = command.Command(arg), append(path, arg)
		default:
			operands = append(operands, arg)
		}
		if len(operands) > 0 && command.ArgsUsage == "" {
			return nil, unexpected(command, path, operands[0])
		}
	}
	if wantsHelp {
		return append(path, "--help"), nil
	}
	return slices.Concat(path, flags, []string{"--"}, operands), nil
}

func lookUpFlag(command *urfave.Command, path []string, name string) (urfave.Flag, error) {
	var known []string
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag, nil
		}
		known = append(known, "--"+flag.Names()[0])
	}
	return nil, unknown("flag", "--"+name, known, path)
}

func unexpected(command *urfave.Command, path []string, word string) error {
	if len(command.Subcommands) == 0 {
		return Usagef("%[1]s takes only flags, but got %.40[2]q; see %[1]s --help", strings.Join(path, " "), word)
	}
	return unknown("command", word, commandNames(command), path)
}

func unknown(kind, word string, known, path []string) error {
	if name := nearest(word, known); name != "" {
		return Usagef("unknown %s %.40q: did you mean %s?", kind, word, name)
	}
	return Usagef("unknown %s %.40q: see %s --help", kind, word, strings.Join(path, " "))
}

// nearest returns the name that the word is most likely a misspelling of, or "".
func nearest(word string, known []string) string {
	const mostEdits, longestWord = 2, 64
	if i := slices.IndexFunc(known, func(name string) bool { return word != "" && strings.HasPrefix(name, word) }); i >= 0 {
		return known[i]
	}
	for edits := 0; edits <= mostEdits && len(word) <= longestWord; edits++ {
		for _, name := range known {
			if smetrics.WagnerFischer(word, name, 1, 1, 1) == edits {
				return name
			}
		}
	}
	return ""
}
