package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// usageError is an error in the command line, as opposed to one in carrying it out.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// onUsageError stops urfave/cli from printing the error and the whole help to stdout.
func onUsageError(_ *cli.Context, err error, _ bool) error { return usageError{err} }

// setUp gives every command the same manners.
func setUp(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError = onUsageError
		command.HideHelpCommand = true
		if slices.Contains(flagNames(command), "config") {
			command.Action = withConfigFile(command.Action)
		}
		setUp(command.Subcommands)
	}
}

func rootCommand(commands []*cli.Command) *cli.Command {
	return &cli.Command{Subcommands: commands, Flags: []cli.Flag{cli.VersionFlag}}
}

func commandNames(command *cli.Command) (names []string) {
	for _, subcommand := range command.Subcommands {
		names = append(names, subcommand.Name)
	}
	return names
}

func flagNames(command *cli.Command) (names []string) {
	for _, flag := range command.Flags {
		names = append(names, flag.Names()[0])
	}
	return names
}

func takesValue(flag cli.Flag) bool {
	_, isSwitch := flag.(*cli.BoolFlag)
	return !isSwitch
}

// flagPattern leaves out "-" and negative numbers, which are arguments.
var flagPattern = regexp.MustCompile(`^--?([^-0-9=][^=]*)(=)?`)

// arrange puts a command line in the only order that urfave/cli reads rightly: commands, flags,
// arguments. On the way it refuses unknown commands and flags, and surplus arguments.
func arrange(commands []*cli.Command, args []string) ([]string, error) {
	command := rootCommand(commands)
	path, wantsHelp := []string{"firn"}, false
	var flags, operands []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		match := flagPattern.FindStringSubmatch(arg)
		switch {
		case arg == "--":
			operands, i = append(operands, args[i+1:]...), len(args)
		case arg == "help" && i == 0, match != nil && slices.Contains(cli.HelpFlag.Names(), match[1]):
			wantsHelp = true
		case match != nil:
			flag, err := lookUpFlag(command, path, match[1])
			if err != nil {
				return nil, err
			}
			if takesValue(flag) && match[2] == "" {
				if i++; i == len(args) || strings.HasPrefix(args[i], "--") {
					return nil, usagef("--%s needs a value; see %s --help", match[1], strings.Join(path, " "))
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

func lookUpFlag(command *cli.Command, path []string, name string) (cli.Flag, error) {
	var known []string
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag, nil
		}
		known = append(known, "--"+flag.Names()[0])
	}
	return nil, unknown("flag", "--"+name, known, path)
}

func unexpected(command *cli.Command, path []string, word string) error {
	if len(command.Subcommands) == 0 {
		return usagef("%[1]s takes only flags, but got %.40[2]q; see %[1]s --help", strings.Join(path, " "), word)
	}
	return unknown("command", word, commandNames(command), path)
}

func unknown(kind, word string, known, path []string) error {
	if name := nearest(word, known); name != "" {
		return usagef("unknown %s %.40q: did you mean %s?", kind, word, name)
	}
	return usagef("unknown %s %.40q: see %s --help", kind, word, strings.Join(path, " "))
}

// nearest returns the name that the word is most likely a slip for, or "".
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
