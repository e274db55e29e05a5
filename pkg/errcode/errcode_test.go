package errcode

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"testing"
)

func TestEveryConstantIsListedOnce(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "errcode.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	var declared, listed []string
	ast.Inspect(file, func(node ast.Node) bool {
		if spec, ok := node.(*ast.ValueSpec); ok {
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
				code, _ := strconv.Unquote(literal.Value)
				declared = append(declared, code)
			}
		}
		return true
	})
	for _, entry := range All() {
		listed = append(listed, entry.Code)
		if Status(entry.Code) != entry.Status || entry.Status < 400 || entry.Meaning == "" {
			t.Errorf("%+v has status %d", entry, Status(entry.Code))
		}
	}
	if len(declared) == 0 || !slices.Equal(declared, listed) {
		t.Errorf("declared %v\nlisted   %v", declared, listed)
	}
	if Status("no_such_code") != 0 {
		t.Error("an unknown code has a status")
	}
}
