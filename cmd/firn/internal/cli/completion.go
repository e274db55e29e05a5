package cli

import (
	"fmt"
	"strings"

	urfave "github.com/urfave/cli/v2"
)

// Shells are those that have a completion script.
var Shells = []string{"bash", "zsh", "fish"}

// Completion returns the script that completes the app's commands and flags in a shell.
func (a *App) Completion(shell string) (string, error) {
	switch app := a.build(); shell {
	case "bash":
		return fmt.Sprintf(bashCompletion, completionCases(app)), nil
	case "zsh":
		return fmt.Sprintf(zshCompletion, completionCases(app)), nil
	case "fish":
		return app.ToFishCompletion()
	}
	return "", Usagef("completion takes one of %s, as in: firn completion bash", strings.Join(Shells, ", "))
}

// completionCases returns a branch of a shell's case statement for each command. It sets the words
// that may follow, the flags, and those of the flags that take a value.
func completionCases(app *urfave.App) string {
	var cases strings.Builder
	var add func(path string, command *urfave.Command)
	add = func(path string, command *urfave.Command) {
		words, flags, valued := commandNames(command), []string{"--help"}, []string(nil)
		if command.Name == "completion" {
			words = Shells
		}
		for _, flag := range command.Flags {
			name := "--" + flag.Names()[0]
			if flags = append(flags, name); TakesValue(flag) {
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
