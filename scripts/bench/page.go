package main

import (
	"fmt"
	"os"
	"strings"
)

const figuresStart, figuresEnd = "<!-- bench: start -->\n", "<!-- bench: end -->"

// splitPage returns all of a Markdown page but its figures. Both parts include their comment.
func splitPage(path string) (before, after string, err error) {
	page, err := os.ReadFile(path)
	if err != nil {
		return "", "", fmt.Errorf("--doc: %w", err)
	}
	before, rest, _ := strings.Cut(string(page), figuresStart)
	_, after, found := strings.Cut(rest, figuresEnd)
	if !found {
		return "", "", fmt.Errorf("--doc: %s has no place for the figures; put the lines %s and %s around it",
			path, strings.TrimSpace(figuresStart), figuresEnd)
	}
	return before + figuresStart, figuresEnd + after, nil
}

func writePage(path, figures string) error {
	before, after, err := splitPage(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(before+"\n"+figures+"\n"+after), 0o644)
}
