package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/urfave/cli/v2"
	"go.yaml.in/yaml/v3"
)

func configFlag() cli.Flag {
	return valueFlag("config", "", "a YAML `FILE` of serve's flags; the command line and the environment win over it")
}

// setting is a key of the config file. Its value is kept as typed, for the flag's own parser.
type setting struct {
	flag, value string
	line        int
}

// placeKey is the context's key for where in the config file the flag of that name was set.
type placeKey string

// withConfigFile makes a command take the flags that it has, and was not given, from --config.
func withConfigFile(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		flags := flagReader{Context: c}
		settings := read(&flags, "config", nil, loadSettings)
		if flags.err != nil {
			return flags.err
		}
		var values []string
		for _, s := range settings {
			if !slices.Contains(flagNames(c.Command), s.flag) || c.IsSet(s.flag) {
				continue
			}
			place := fmt.Sprintf("%s, line %d", c.String("config"), s.line)
			if c.Set(s.flag, s.value) != nil { // only a switch can refuse text
				return usagef("--%s (from %s): want true or false", s.flag, place)
			}
			c.Context = context.WithValue(c.Context, placeKey(s.flag), place)
			values = append(values, s.value)
		}
		if err := action(c); err != nil {
			return configuredError{err, values}
		}
		return nil
	}
}

func loadSettings(path string) ([]setting, error) {
	text, err := readSettingsFile(path)
	if err != nil {
		return nil, err
	}
	settings, err := parseSettings(text)
	if err != nil {
		return nil, fmt.Errorf("%s, %w", path, err)
	}
	return settings, nil
}

// parseSettings never puts a value in an error, as it may be a secret.
func parseSettings(text string) ([]setting, error) {
	root, err := parseYAML(text)
	if err != nil || root == nil {
		return nil, err
	}
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf(`line %d: want lines such as "lease: 1h", with a space after the colon`, root.Line)
	}
	known := slices.DeleteFunc(flagNames(serveCommand()), func(name string) bool { return name == "config" })
	var settings []setting
	for pair := range slices.Chunk(root.Content, 2) {
		name, line := pair[0].Value, pair[0].Line
		if pair[0].Kind != yaml.ScalarNode || !slices.Contains(known, name) {
			return nil, fmt.Errorf("line %d: %w", line, unknownKey(name, known))
		}
		if i := slices.IndexFunc(settings, func(s setting) bool { return s.flag == name }); i >= 0 {
			return nil, fmt.Errorf("line %d: the key %s is on line %d too: keep one", line, name, settings[i].line)
		}
		value, err := textOf(pair[1], name == "zk")
		if err != nil {
			return nil, fmt.Errorf("line %d: %s %w", line, name, err)
		}
		settings = append(settings, setting{name, value, line})
	}
	return settings, nil
}

// parseYAML returns the one document that is not empty, or nil.
func parseYAML(text string) (root *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainSyntax(err, text)
		case document.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document starts: remove the ---", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func explainSyntax(err error, text string) error {
	if strings.Contains(err.Error(), "anchor") { // the only errors that quote the file
		return errors.New("a value starts with * or &: put it in quotes")
	}
	for i, line := range strings.Split(text, "\n") {
		switch line, _, _ = strings.Cut(line, "#"); {
		case strings.Contains(line, "\u00a0"):
			return fmt.Errorf("line %d: a no-break space, as in text from a web page: type a plain one", i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Errorf("line %d: a Markdown fence: remove it", i+1)
		}
	}
	return fmt.Errorf("%s: want valid YAML in UTF-8", strings.TrimPrefix(err.Error(), "yaml: "))
}

// textOf returns a value as it would be given to a flag. Its errors follow the key's name.
func textOf(node *yaml.Node, takesList bool) (string, error) {
	switch {
	case node.Kind == yaml.AliasNode:
		return textOf(node.Alias, takesList)
	case node.Kind == yaml.SequenceNode && takesList:
		items := make([]string, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = textOf(item, false); err != nil {
				return "", fmt.Errorf("has an item on line %d that %w", item.Line, err)
			}
		}
		return strings.Join(items, ","), nil
	case node.Kind != yaml.ScalarNode:
		return "", errors.New("is a list or a map: want one value, in quotes if it has brackets or ends in a colon")
	case node.ShortTag() == "!!null":
		// Taken for "not given", an empty zk would put a node on its embedded store.
		return "", errors.New("has no value: give one, or remove the line")
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		return "", errors.New("has a YAML tag, which firn does not expand: give the value itself")
	}
	value := strings.TrimSuffix(node.Value, "\n") // which ends a block after | or >
	switch {                                      // in a path, the last two would lead to another folder, and so to another store
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", errors.New("has a line break or a control character: want one line of text")
	case strings.TrimFunc(value, isPastedMark) != value:
		return "", errors.New("starts or ends with a curly quote or an unseen character, such as a no-break space: retype it")
	case strings.HasPrefix(value, "~/"):
		return "", errors.New("starts with ~, which firn does not expand: give the whole path")
	}
	return value, nil
}

func isPastedMark(r rune) bool {
	return r > unicode.MaxASCII && unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Quotation_Mark)
}

// showableKey leaves out a key that has run together with its value.
var showableKey = regexp.MustCompile(`^[^:=@/ ]*`)

func unknownKey(key string, known []string) error {
	shown := showableKey.FindString(key)
	asFlag := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(strings.TrimLeft(shown, "-"), variablePrefix), "_", "-"))
	if shown != key {
		shown += "..."
	}
	if name := nearest(asFlag, known); name != "" {
		return fmt.Errorf("unknown key %.40q: did you mean %s?", shown, name)
	}
	return fmt.Errorf("unknown key %.40q: the keys are the flags in firn serve --help, but for config", shown)
}
