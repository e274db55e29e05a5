package main

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	urfave "github.com/urfave/cli/v2"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/pkg/errcode"
)

const root = "../.."

var update = flag.Bool("update", false, "rewrite the manual's generated tables")

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// wantGenerated compares, or with -update replaces, what a page has between two comments.
func wantGenerated(t *testing.T, path, name, want string) {
	start, end := "<!-- "+name+": start -->\n", "<!-- "+name+": end -->"
	before, rest, _ := strings.Cut(readPage(t, path), start)
	got, after, found := strings.Cut(rest, end)
	switch want = "\n" + want + "\n"; {
	case !found:
		t.Errorf("%s has no place for the %s", path, name)
	case *update:
		if err := os.WriteFile(filepath.Join(root, path), []byte(before+start+want+end+after), 0o644); err != nil {
			t.Error(err)
		}
	case got != want:
		t.Errorf("the %s in %s are out of date; run go test ./cmd/firn -run Manual -update", name, path)
	}
}

func TestManualListsEveryErrorCode(t *testing.T) {
	table := "| Status | Code | Meaning |\n|---|---|---|\n"
	for _, entry := range errcode.All() {
		table += fmt.Sprintf("| %d | `%s` | %s |\n", entry.Status, entry.Code, entry.Meaning)
	}
	wantGenerated(t, "docs/reference/http.md", "errors", table)
}

var flagName = regexp.MustCompile(`--[a-z-]+`)

func flagRow(f cli.Flag) string {
	doc := f.(urfave.DocGenerationFlag)
	meaning := strings.ReplaceAll(doc.GetUsage(), "`", "")
	if shown := doc.GetDefaultText(); shown != "" && doc.TakesValue() {
		meaning += " (default: " + shown + ")"
	}
	return fmt.Sprintf("| `--%s` | %s |\n", f.Names()[0], flagName.ReplaceAllString(meaning, "`$0`"))
}

func TestManualListsEveryFlag(t *testing.T) {
	rowsOf := func(all []cli.Flag) (rows []string) {
		for _, f := range all {
			rows = append(rows, flagRow(f))
		}
		return rows
	}
	const heading = "| Flag | Meaning |\n|---|---|\n"
	groups := []struct {
		name string
		rows []string
	}{{"store", rowsOf(flags.Stores())}, {"layout", rowsOf(flags.Layout())}}
	var text strings.Builder
	for _, group := range groups {
		fmt.Fprintf(&text, "### The %s flags\n\n%s%s\n", group.name, heading, strings.Join(group.rows, ""))
	}
	var describe func(prefix string, commands []*cli.Command)
	describe = func(prefix string, commands []*cli.Command) {
		for _, command := range commands {
			if len(command.Subcommands) == 0 || len(command.Flags) > 0 {
				rows, summary := rowsOf(command.Flags), command.Usage+"."
				for _, group := range groups {
					if !slices.ContainsFunc(group.rows, func(row string) bool { return !slices.Contains(rows, row) }) {
						rows = slices.DeleteFunc(rows, func(row string) bool { return slices.Contains(group.rows, row) })
						summary += " Takes the " + group.name + " flags."
					}
				}
				fmt.Fprintf(&text, "### %s\n\n%s\n\n", strings.TrimSpace(prefix+command.Name+" "+command.ArgsUsage), summary)
				if len(rows) > 0 {
					text.WriteString(heading + strings.Join(rows, "") + "\n")
				}
			}
			describe(prefix+command.Name+" ", command.Subcommands)
		}
	}
	describe("firn ", newApp().Commands)
	wantGenerated(t, "docs/reference/commands.md", "flags", strings.TrimSuffix(text.String(), "\n"))
}

// eachFile visits the files of the repository that have one of the extensions.
func eachFile(t *testing.T, visit func(path, text string), extensions ...string) {
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && (entry.Name()[0] == '.' || slices.Contains([]string{"node_modules", "target", "build", "dist"}, entry.Name())) {
			return fs.SkipDir
		}
		if err == nil && slices.Contains(extensions, filepath.Ext(path)) {
			visit(path, readPage(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

var (
	codeBlock  = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	inlineCode = regexp.MustCompile("`[^`\n]+`")
)

func hasHeading(page, anchor string) bool {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		if anchor == strings.ReplaceAll(regexp.MustCompile(`[^\pL\pN _-]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") {
			return true
		}
	}
	return false
}

func TestManualHasNoBrokenLink(t *testing.T) {
	links := 0
	check := func(from, path, anchor string) {
		links++
		if text, err := os.ReadFile(filepath.Join(root, path)); err != nil || anchor != "" && !hasHeading(string(text), anchor) {
			t.Errorf("%s leads to %s#%s, which is not there", from, path, anchor)
		}
	}
	eachFile(t, func(path, text string) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(inlineCode.ReplaceAllString(codeBlock.ReplaceAllString(text, ""), ""), -1) {
			if link[1] == "" {
				check(path, path, link[2])
			} else {
				check(path, filepath.Join(filepath.Dir(path), link[1]), link[2])
			}
		}
	}, ".md")
	// Errors and comments name pages too, and some a section.
	mention := regexp.MustCompile(`(?:"([\w ]+)\\?" in )?(docs/[\w/.-]+\.md)`)
	eachFile(t, func(path, text string) {
		for _, m := range mention.FindAllStringSubmatch(text, -1) {
			check(path, m[2], strings.ReplaceAll(strings.ToLower(m[1]), " ", "-"))
		}
	}, ".go", ".sh", ".yml", ".yaml")
	if links < 100 {
		t.Errorf("only %d links were found", links)
	}
}

func TestManualHasTheSameCommandsInBothLanguages(t *testing.T) {
	commands := func(path string) []string {
		page := regexp.MustCompile(`(?m) +# .*$`).ReplaceAllString(readPage(t, path), "")
		inline := inlineCode.FindAllString(codeBlock.ReplaceAllString(page, ""), -1)
		return append(codeBlock.FindAllString(page, -1), slices.Sorted(slices.Values(inline))...)
	}
	if english, chinese := commands("README.md"), commands("docs/README.zh-CN.md"); len(english) == 0 || !slices.Equal(english, chinese) {
		t.Errorf("the README has\n%q\nand the Chinese one\n%q", english, chinese)
	}
}

// The end-to-end tests run the guides' commands and SQL, and the clients' tests these files.
func TestManualHasShortGuidesWithTestedCode(t *testing.T) {
	tested := map[string]string{
		"java":   readPage(t, "clients/java/spring-boot-tests/src/main/java/io/github/firnid/shop/Shop.java"),
		"python": readPage(t, "clients/python/tests/shop.py") + readPage(t, "clients/python/README.md"),
		"js":     readPage(t, "clients/node/README.md"),
		"go":     readPage(t, "scripts/internal/clienttest/example_test.go"),
	}
	guides, _ := fs.Glob(os.DirFS(root), "docs/guides/*.md")
	for _, path := range guides {
		page := readPage(t, path)
		if words := len(strings.Fields(page)); words > 800 {
			t.Errorf("%s has %d words", path, words)
		}
		for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
			for line := range strings.Lines(block[2]) {
				line = strings.TrimSpace(regexp.MustCompile(`(^|  )(//|#) .*`).ReplaceAllString(line, ""))
				if source, isCode := tested[block[1]]; isCode && !strings.Contains(source, line) {
					t.Errorf("no test runs this line of %s: %s", path, line)
				}
			}
		}
	}
	if len(guides) == 0 {
		t.Error("there are no guides")
	}
}
