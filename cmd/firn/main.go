// Command firn runs a node of the ID service, asks one for IDs, and reads IDs offline.
package main

import (
	"os"
	"runtime/debug"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
)

// version overrides the build's own record: -ldflags "-X main.version=v1.2.3".
var version string

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	if err := newApp().Run(os.Args[1:]); err != nil {
		cli.Note(err.Error())
		if cli.IsUsageError(err) {
			os.Exit(exitUsage)
		}
		os.Exit(exitFailure)
	}
}

func newApp() *cli.App {
	app := &cli.App{
		Usage:   "unique IDs that sort by time, whatever happens to clocks, processes or the network",
		Version: buildVersion(),
		Description: `Every flag is also FIRN_<FLAG> in the environment. "firn help COMMAND" has the details.

Examples:
  firn serve
  firn next --count 3 | firn decode`,
		ConfigKeys: serveCommand().Flags,
		Explain:    advice.Explain,
	}
	app.Commands = []*cli.Command{
		serveCommand(), nextCommand(), statusCommand(), decodeCommand(), boundsCommand(), verifyCommand(), workersCommand(),
		backfillCommand(), tagCommand(), codeCommand(), storeCommand(), tokenCommand(), completionCommand(app),
	}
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
