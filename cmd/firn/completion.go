package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"
)

var shells = []string{"bash", "zsh", "fish"}

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "Print a script that completes firn's commands and flags in a shell",
		ArgsUsage: strings.Join(shells, "|"),
		Description: `Examples:
  source <(firn completion bash)    # in ~/.bashrc
  source <(firn completion zsh)     # in ~/.zshrc, after compinit
  firn completion fish > ~/.config/fish/completions/firn.fish`,
		Action: completion,
	}
}

func completion(c *cli.Context) error {
	var script string
	var err error
	// The running app has gained the library's own flags, so the scripts describe a fresh one.
	switch app := newApp(); strings.Join(c.Args().Slice(), " ") {
	case "bash":
		script = fmt.Sprintf(bashCompletion, completionCases(app))
	case "zsh":
		script = fmt.Sprintf(zshCompletion, completionCases(app))
	case "fish":
		script, err = app.ToFishCompletion()
	default:
		err = usagef("completion takes one of %s, as in: firn completion bash", strings.Join(shells, ", "))
	}
	if err == nil {
		_, err = io.WriteString(c.App.Writer, script)
	}
	return err
}

// completionCases returns a branch of a shell's case statement for each command. It sets the words
// that may follow, the flags, and those of the flags that take a value.
func completionCases(app *cli.App) string {
	var cases strings.Builder
	var add func(path string, command *cli.Command)
	add = func(path string, command *cli.Command) {
		words, flags, valued := commandNames(command), []string{"--help"}, []string(nil)
		if command.Name == "completion" {
			words = shells
		}
		for _, flag := range command.Flags {
			name := "--" + flag.Names()[0]
			if flags = append(flags, name); takesValue(flag) {
				valued = append(valued, name)
			}
		}
		fmt.Fprintf(&cases, "      %q) next=%q flags=%q valued=%q ;;\n",
			path, strings.Join(words, " "), strings.Join(flags, " "), strings.Join(valued, " "))
		for _, subcommand := range command.Subcommands {
			add(path+" "+subcommand.Name, subcommand)
		}
	}
	add("firn", rootCommand(app.Commands))
	return strings.TrimSuffix(cases.String(), "\n")
}

// Both scripts complete a flag's value, and any argument, as a file's name.
const (
	bashCompletion = `# bash completion for firn
_firn() {
  local command=firn next flags valued i word current=${COMP_WORDS[COMP_CWORD]}
  COMPREPLY=()
  for ((i = 1; i <= COMP_CWORD; i++)); do
    case $command in
%s
    esac
    word=${COMP_WORDS[i]}
    if ((i < COMP_CWORD)) && [[ -n $word && " $next " == *" $word "* ]]; then command+=" $word"; fi
  done
  word=${COMP_WORDS[COMP_CWORD - 1]}
  if [[ $word == = || " $valued " == *" $word "* ]]; then return; fi
  if [[ $current == -* ]]; then next=$flags; fi
  for word in $next; do
    if [[ $word == "$current"* ]]; then COMPREPLY+=("$word"); fi
  done
}
complete -o default -F _firn firn
`
	zshCompletion = `#compdef firn
_firn() {
  local command=firn next flags valued i word
  for ((i = 2; i <= CURRENT; i++)); do
    case $command in
%s
    esac
    word=${words[i]}
    if ((i < CURRENT)) && [[ -n $word && " $next " == *" $word "* ]]; then command+=" $word"; fi
  done
  if compset -P '--*=' || [[ " $valued " == *" ${words[CURRENT - 1]} "* ]]; then
    _files
  elif [[ $PREFIX == -* ]]; then
    compadd -- ${=flags}
  elif [[ -n $next ]]; then
    compadd -- ${=next}
  else
    _files
  fi
}
if [[ ${funcstack[1]} == _firn ]]; then _firn "$@"; else compdef _firn firn; fi
`
)
