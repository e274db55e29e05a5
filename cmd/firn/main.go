// Command firn runs a node of the ID service, asks one for IDs, and reads IDs offline.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"unicode"

	"github.com/urfave/cli/v2"
)

// version overrides the build's own record: -ldflags "-X main.version=v1.2.3".
var version string

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	err := run(os.Args[1:])
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "firn:", printable(withoutSecrets(err, os.Args[1:])))
	if errors.As(err, new(usageError)) {
		os.Exit(exitUsage)
	}
	os.Exit(exitFailure)
}

func run(args []string) error {
	if err := unsetEmptyVariables(); err != nil {
		return err
	}
	app := newApp()
	arranged, err := arrange(app.Commands, args)
	if err != nil {
		return err
	}
	return app.Run(arranged)
}

func newApp() *cli.App {
	app := &cli.App{
		Name:      "firn",
		Usage:     "unique IDs that sort by time, whatever happens to clocks, processes or the network",
		UsageText: "firn COMMAND [flags] [arguments]",
		Version:   buildVersion(),
		Description: `Every flag is also FIRN_<FLAG> in the environment. "firn help COMMAND" has the details.

Examples:
  firn serve
  firn next --count 3 | firn decode`,
		Commands: []*cli.Command{
			serveCommand(), nextCommand(), statusCommand(), decodeCommand(), boundsCommand(), verifyCommand(), workersCommand(),
			tagCommand(), codeCommand(), storeCommand(), tokenCommand(), completionCommand(),
		},
		HideHelpCommand: true,
		OnUsageError:    onUsageError,
		ExitErrHandler:  func(*cli.Context, error) {}, // main prints the error and picks the exit code
	}
	setUp(app.Commands)
	return app
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// printable keeps text from a store, a node or the user on one line, and from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
