package sqlstore

import (
	"strings"
	"testing"
)

// Open dials nothing, so these addresses are only parsed.

func TestAddressHasOneSpellingAndNoPassword(t *testing.T) {
	for address, want := range map[string]string{
		"mysql://app:secret@LocalHost/ids?tls=true":                           "mysql://localhost:3306/ids",
		"mysql://[::1]:3307/ids?user=app&password=secret":                     "mysql://[::1]:3307/ids",
		"postgresql://app:sec%40ret@127.0.0.1:5432/ids?sslmode=require":       "postgres://127.0.0.1:5432/ids",
		"postgres://127.0.0.2:5432,127.0.0.1:5432/ids?password=secret":        "postgres://127.0.0.1:5432,127.0.0.2:5432/ids",
		"postgres://app@127.0.0.1:5432/ids?sslpassword=secret&search_path=eu": "postgres://127.0.0.1:5432/ids?search_path=eu",
		"postgres://app:sec@ret@one:5433,two,[::1]:5434/ids":                  "postgres://[::1]:5434,one:5433,two:5432/ids",
		"postgres://%2Frun%2Fpostgresql:5432/ids":                             "postgres://%2Frun%2Fpostgresql:5432/ids",
		"postgres://?host=one&port=5432&dbname=ids":                           "postgres://one:5432/ids",
		"postgres://:5432/ids?hostaddr=127.0.0.1":                             "postgres://127.0.0.1:5432/ids",
	} {
		if got := openURL(t, address).Address(); got != want {
			t.Errorf("%s has the address %s, want %s", address, got, want)
		}
	}
}

func TestBadURLIsExplainedWithoutItsPassword(t *testing.T) {
	for address, want := range map[string]string{
		"mysql://app:secret%zz@localhost/ids":                      "percent-encoded",
		"mysql://app:12/secret@localhost":                          "percent-encoded",
		"mysql://app:12/ids?secret@localhost":                      "percent-encoded",
		"postgres://app:12/secret#@localhost/ids":                  "percent-encoded",
		"postgres://app:secret/ids":                                "percent-encoded",
		"app:secret@tcp(localhost)/ids":                            "want scheme://",
		"secret://localhost/ids":                                   "must start with",
		"mysql://app:secret@localhost":                             "name one database",
		"postgres://localhost/ids&password=secret":                 "name one database",
		"mysql://app:secret@/ids":                                  "no host",
		"mysql://localhost/ids?password=a&secret":                  "only parameters",
		"mysql://localhost/ids?tls=secret":                         "tls must be",
		"postgres://localhost/ids?password=secret&sslmode=maybe":   "sslmode",
		"postgres://app:secret@localhost":                          "name one database",
		"postgres://app:secret@localhost/ids?sslcrl=revoked.pem":   "cannot do what sslcrl asks",
		"postgres://app:secret@localhost/ids?gssencmode=require":   "cannot do what gssencmode asks",
		"postgres://localhost/ids?ssl_min_protocol_version=secret": "TLSv1.2",
		"postgres://one,two/ids?hostaddr=127.0.0.1":                "one IP address for each host",
		"postgres://one/ids?hostaddr=secret":                       "one IP address for each host",
		"jdbc:mysql://db:3306/leaf?useSSL=false&password=secret":   "write mysql://user:password@db:3306/leaf without",
		"jdbc:mariadb://app:12/secret?@db/leaf":                    "write mysql://user:password@host:port/database without",
		"jdbc:postgresql://db/ids?password=secret":                 "write postgres://user:password@db/ids,",
		"jdbc:oracle:thin:app/secret@db":                           "it is a JDBC URL",
		"mysql://app:secret@one:3306,two:3306/ids":                 "one host",
	} {
		if _, err := Open(address); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v, want %q and no password", address, err, want)
		}
	}
}
