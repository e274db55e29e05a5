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
		setUp(command.Subcommands)
	}
}

// flagPattern leaves out "-" and negative numbers, which are arguments.
var flagPattern = regexp.MustCompile(`^--?([^-0-9=][^=]*)(=)?`)

// arrange puts a command line in the only order that urfave/cli reads rightly: commands, flags,
// arguments. On the way it refuses unknown commands and flags, and surplus arguments.
func arrange(commands []*cli.Command, args []string) ([]string, error) {
	command := &cli.Command{Subcommands: commands, Flags: []cli.Flag{cli.VersionFlag}}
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
			takesValue, err := lookUpFlag(command, path, match[1])
			if err != nil {
				return nil, err
			}
			if takesValue && match[2] == "" {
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

func lookUpFlag(command *cli.Command, path []string, name string) (takesValue bool, err error) {
	var known []string
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), name) {
			_, isSwitch := flag.(*cli.BoolFlag)
			return !isSwitch, nil
		}
		known = append(known, "--"+flag.Names()[0])
	}
	return false, unknown("flag", "--"+name, known, path)
}

func unexpected(command *cli.Command, path []string, word string) error {
	if len(command.Subcommands) == 0 {
		return usagef("%[1]s takes only flags, but got %.40[2]q; see %[1]s --help", strings.Join(path, " "), word)
	}
	var known []string
	for _, subcommand := range command.Subcommands {
		known = append(known, subcommand.Name)
	}
	return unknown("command", word, known, path)
}

func unknown(kind, word string, known, path []string) error {
	const mostEdits = 2
	for edits := 1; edits <= mostEdits; edits++ {
		for _, name := range known {
			if smetrics.WagnerFischer(word, name, 1, 1, 1) == edits {
				return usagef("unknown %s %.40q: did you mean %s?", kind, word, name)
			}
		}
	}
	return usagef("unknown %s %.40q: see %s --help", kind, word, strings.Join(path, " "))
}
