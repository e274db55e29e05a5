package cli

import (
	"fmt"
	"os"
	"strings"

	urfave "github.com/urfave/cli/v2"
)

const variablePrefix = "FIRN_"

// Flag is a flag's declaration.
type Flag = urfave.Flag

// VariableOf returns the name of the environment variable that sets a flag.
func VariableOf(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// unsetEmptyVariables makes an empty FIRN_ variable mean "not given", as it comes from a template
// that had nothing to fill in. urfave/cli would let it override the default.
func unsetEmptyVariables() {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value == "" && strings.HasPrefix(name, variablePrefix) {
			_ = os.Unsetenv(name) // fails only for a name that no variable can have
		}
	}
}

// ValueFlag declares a flag as text, to be parsed by [Read]: urfave/cli's own number flags read 010
// as octal, and its errors name no fix. The default is only shown, not applied.
func ValueFlag(name, shownDefault, usage string) Flag {
	return &urfave.StringFlag{Name: name, Usage: usage, DefaultText: shownDefault, EnvVars: []string{VariableOf(name)}}
}

// ListFlag declares a flag with several values.
func ListFlag(name, shownDefault, usage string) Flag {
	usage += "; repeat it, or use commas, for several"
	return &urfave.StringSliceFlag{Name: name, Usage: usage, DefaultText: shownDefault, EnvVars: []string{VariableOf(name)}}
}

// SwitchFlag declares a flag that is on or off.
func SwitchFlag(name, usage string) Flag {
	return &urfave.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true, EnvVars: []string{VariableOf(name)}}
}

type parsedFlags = urfave.Context

// Context has a command's flags and arguments. It keeps the first usage error, so that a command
// reads all its flags and then checks [Context.Err] once.
type Context struct {
	*parsedFlags
	configLines map[string]int // the line of each flag that the config file set
	err         error
}

// Refuse records a usage error, unless err is nil or there is one already.
func (c *Context) Refuse(err error) {
	if c.err == nil && err != nil {
		c.err = usageError{err}
	}
}

// Err returns the first usage error, or nil.
func (c *Context) Err() error { return c.err }

// Read returns the flag's value, or the fallback if it is not given, is empty or is wrong.
func Read[T any](c *Context, name string, fallback T, parse func(string) (T, error)) T {
	if !c.IsSet(name) {
		return fallback
	}
	if c.String(name) == "" { // usually a shell variable that was not set
		c.Refuse(fmt.Errorf("%s: the value is empty: give one, or leave the flag out", c.Source(name)))
		return fallback
	}
	value, err := parse(c.String(name))
	if err != nil {
		c.Refuse(fmt.Errorf("%s: %w", c.Source(name), err))
		return fallback
	}
	return value
}

// Source names a flag for an error, with where it was set if that was not the command line.
func (c *Context) Source(name string) string {
	if text := c.String(name); text != "" && os.Getenv(VariableOf(name)) == text {
		return fmt.Sprintf("--%s (from %s)", name, VariableOf(name))
	}
	if line, ok := c.configLines[name]; ok {
		return fmt.Sprintf("--%s (from %s, line %d)", name, c.String("config"), line)
	}
	return "--" + name
}
