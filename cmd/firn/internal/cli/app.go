// Package cli parses a command line and prints results: commands, flags, the config file, usage
// errors, tables, progress and completion. It knows nothing of IDs or stores.
package cli

import (
	"errors"
	"slices"

	urfave "github.com/urfave/cli/v2"
)

// App is a program with commands.
type App struct {
	Usage, Description, Version string
	Commands                    []*Command
	// ConfigKeys are the flags that a config file may set.
	ConfigKeys []Flag
	// Explain returns the text to show for a command's error.
	Explain func(error) string

	configured []string // the values that were taken from a config file
}

// Command is an action, a group of subcommands, or both. It takes arguments only if it has ArgsUsage.
type Command struct {
	Name, Usage, ArgsUsage, Description string
	Flags                               []Flag
	Subcommands                         []*Command
	Action                              func(*Context) error
}

// Run runs the command that the arguments name. Its error is explained, and shows no password.
func (a *App) Run(args []string) error {
	unsetEmptyVariables()
	app := a.build()
	arranged, err := arrange(app.Commands, args)
	if err == nil {
		err = app.Run(arranged)
	}
	if err == nil {
		return nil
	}
	isUsage := IsUsageError(err)
	err = errors.New(hideSecrets(a.Explain(err), slices.Concat(args, a.configured), isUsage))
	if isUsage {
		return usageError{err}
	}
	return err
}

func (a *App) build() *urfave.App {
	return &urfave.App{
		Name: "firn", Usage: a.Usage, UsageText: "firn COMMAND [flags] [arguments]", Description: a.Description, Version: a.Version,
		Commands: a.buildCommands(a.Commands), HideHelpCommand: true, OnUsageError: onUsageError,
		ExitErrHandler: func(*urfave.Context, error) {}, // the caller prints the error and picks the exit code
	}
}

func (a *App) buildCommands(commands []*Command) (built []*urfave.Command) {
	for _, c := range commands {
		command := &urfave.Command{
			Name: c.Name, Usage: c.Usage, ArgsUsage: c.ArgsUsage, Description: c.Description, Flags: c.Flags,
			Subcommands: a.buildCommands(c.Subcommands), HideHelpCommand: true, OnUsageError: onUsageError,
		}
		if c.Action != nil {
			command.Action = func(parsed *urfave.Context) error {
				context := &Context{parsedFlags: parsed, configLines: map[string]int{}}
				if a.applyConfigFile(context); context.err != nil {
					return context.err
				}
				return c.Action(context)
			}
		}
		built = append(built, command)
	}
	return built
}
