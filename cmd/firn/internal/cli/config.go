package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/firn-id/firn/cmd/firn/internal/textfile"
)

// ConfigFlag declares --config. A command that has it takes from that file the flags it was not given.
func ConfigFlag() Flag {
	return ValueFlag("config", "", "a YAML `FILE` of serve's flags; the command line and the environment win over it")
}

// setting is a key of the config file. Its value is kept as typed, for the flag's own parser.
type setting struct {
	flag, value string
	line        int
}

func flagNames(flags []Flag) (names []string) {
	for _, flag := range flags {
		names = append(names, flag.Names()[0])
	}
	return names
}

func (a *App) applyConfigFile(c *Context) {
	own := flagNames(c.Command.Flags)
	if !slices.Contains(own, "config") {
		return
	}
	for _, s := range Read(c, "config", nil, a.loadSettings) {
		if !slices.Contains(own, s.flag) || c.IsSet(s.flag) {
			continue
		}
		c.configLines[s.flag], a.configured = s.line, append(a.configured, s.value)
		if c.Set(s.flag, s.value) != nil { // only a switch fails here; other flags are parsed later
			c.Refuse(fmt.Errorf("%s: want true or false", c.Source(s.flag)))
		}
	}
}

func (a *App) loadSettings(path string) ([]setting, error) {
	text, err := textfile.ReadSmall(path)
	if err != nil {
		return nil, err
	}
	settings, err := parseSettings(text, slices.DeleteFunc(flagNames(a.ConfigKeys), func(name string) bool { return name == "config" }))
	if err != nil {
		return nil, fmt.Errorf("%s, %w", path, err)
	}
	return settings, nil
}

// parseSettings never puts a value in an error, as it may be a secret.
func parseSettings(text string, known []string) ([]setting, error) {
	root, err := parseYAML(text)
	if err != nil || root == nil {
		return nil, err
	}
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf(`line %d: want lines such as "lease: 1h", with a space after the colon`, root.Line)
	}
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
		case err != nil && strings.Contains(err.Error(), "anchor"): // such an error quotes the file, which may hold a secret
			return nil, errors.New("a value starts with * or &: put it in quotes")
		case err != nil:
			return nil, fmt.Errorf("%s: want valid YAML in UTF-8", strings.TrimPrefix(err.Error(), "yaml: "))
		case document.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document starts: remove the ---", document.Line)
		default:
			root = document.Content[0]
		}
	}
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
		// If an empty key counted as not given, an empty zk would put a node on its embedded store.
		return "", errors.New("has no value: give one, or remove the line")
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		return "", errors.New("has a YAML tag, which firn does not expand: give the value itself")
	}
	value := strings.TrimSuffix(node.Value, "\n") // a block after | or > ends with a line break
	// A path with these would name another folder than was meant, and so open another store.
	switch {
	case strings.ContainsFunc(value, unicode.IsControl), strings.TrimFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }) != value:
		return "", errors.New("has a line break or an unseen character: want one line of text")
	case strings.HasPrefix(value, "~/"):
		return "", errors.New("starts with ~, which firn does not expand: give the whole path")
	}
	return value, nil
}

// showableKey matches the start of a key. The rest may be a secret, if the colon after the key is missing.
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
