package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/firn-id/firn/coordinator/storetest"
)

func TestDatabaseTLS(t *testing.T) {
	for name, server := range map[string]struct {
		start func(testing.TB) *storetest.Database
		// plain is a parameter that turns TLS off.
		plain string
	}{
		"MySQL":      {storetest.NewMySQL, "?tls=false"},
		"PostgreSQL": {storetest.NewPostgres, "?sslmode=disable"},
		"Redis":      {storetest.NewRedis, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address, client := server.start(t).NewTLSURL(t)
			testscript.Run(t, testscript.Params{
				Files:               []string{filepath.Join("testdata", "database-tls.txtar")},
				RequireExplicitExec: true,
				Setup: func(env *testscript.Env) error {
					env.Vars = append(env.Vars, "HOME="+env.WorkDir, "GORACE=atexit_sleep_ms=0",
						"URL="+address, "BY_NAME="+strings.Replace(address, "127.0.0.1", "localhost", 1), "PLAIN="+server.plain,
						"CA="+client.CAFile, "CERT="+client.CertFile, "KEY="+client.KeyFile)
					return nil
				},
				Condition: func(condition string) (bool, error) { return condition == "sql" && server.plain != "", nil },
				Cmds:      map[string]func(*testscript.TestScript, bool, []string){"misuse": misuse},
			})
		})
	}
}
