package main

import (
	"fmt"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
)

func completionCommand(app *cli.App) *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "Print a script that completes firn's commands and flags in a shell",
		ArgsUsage: strings.Join(cli.Shells, "|"),
		Description: `Examples:
  source <(firn completion bash)    # in ~/.bashrc
  source <(firn completion zsh)     # in ~/.zshrc, after compinit
  firn completion fish > ~/.config/fish/completions/firn.fish`,
		Action: func(c *cli.Context) error {
			script, err := app.Completion(strings.Join(c.Args().Slice(), " "))
			if err == nil {
				_, err = fmt.Print(script)
			}
			return err
		},
	}
}
