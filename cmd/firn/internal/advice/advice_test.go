package advice

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/coordinator/zkstore"
	"github.com/firn-id/firn/pkg/remedy"
)

// literals returns the string literals of the source under the repository's folders, by their
// place. It leaves out tests, and storetest, which starts other programs.
func literals(t *testing.T, folders ...string) map[string]string {
	found, files := map[string]string{}, token.NewFileSet()
	visit := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "storetest") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				found[files.Position(literal.Pos()).String()], _ = strconv.Unquote(literal.Value)
			}
		}
		return nil
	}
	for _, folder := range folders {
		if err := filepath.WalkDir(filepath.Join("../../../..", folder), visit); err != nil {
			t.Fatal(err)
		}
	}
	return found
}

func TestLibrariesNameNoFlagOrCommand(t *testing.T) {
	const storedReason = "an operator ran firn store recover" // stores hold it, and nodes compare it
	commandLine := regexp.MustCompile(`(^|\W)--[a-z]|FIRN_|\bfirn (serve|next|status|decode|bounds|verify|workers|tag|code|store|token)\b`)
	for place, text := range literals(t, "coordinator", "pkg") {
		if commandLine.MatchString(text) && text != storedReason {
			t.Errorf("%s: %q names the command line; say it in plain words, and attach a remedy", place, text)
		}
	}
}

func TestEveryRemedyHasAdvice(t *testing.T) {
	withoutFormat := []string{remedy.LogKey, "errors", string(remedy.FixConfig), string(remedy.MoveEmbedded)}
	for place, action := range literals(t, "pkg/remedy") {
		if inFlags[remedy.Action(action)] == "" && !slices.Contains(withoutFormat, action) {
			t.Errorf("%s: %q has no advice", place, action)
		}
	}
}

func TestTheFenceStillUsesItsTerms(t *testing.T) {
	var source strings.Builder
	for _, text := range literals(t, "coordinator/cluster", "coordinator/internal/fence") {
		source.WriteString(text)
	}
	for pair := range slices.Chunk(fenceTerms, 2) {
		if !strings.Contains(source.String(), pair[0]) {
			t.Errorf("no advice says %q", pair[0])
		}
	}
}

func TestExplain(t *testing.T) {
	config := coordinator.DefaultConfig()
	config.WorkerID = new(int64(1))
	servers := cluster.Config{ZooKeeper: zkstore.Config{Servers: "zk:2181", Auth: "u:secret"}, Database: "mysql://u:secret@db/firn"}
	for want, err := range map[string]error{
		"plain": errors.New("plain"),
		"get: no such tag (run `firn tag create a` with the nodes' store flags)":                                   fmt.Errorf("get: %w", remedy.Attach(errors.New("no such tag"), remedy.CreateTag, "a")),
		"--worker-id holds that one worker only: use --workers 1, --spares 0 and --on-rollback continue or reject": config.Validate(),
		"store_fenced: wait (" + inFlags[remedy.InspectStore] + ")":                                                &coordinator.UnavailableError{Code: coordinator.CodeStoreFenced, Message: "wait"},
		"run `firn store move --db 'sqlite://a' --to-zk zk:2181 --to-db URL`, with FIRN_ZK and FIRN_CONFIG unset, " +
			"and the other --zk-* flags as --to-zk-*, where URL is the present --db": remedy.New(remedy.MoveEmbedded, "sqlite://a", servers),
	} {
		if got := Explain(err); got != want {
			t.Errorf("got %q\nwant %q", got, want)
		}
	}
}
