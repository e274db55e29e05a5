package sqlstore

import (
	"fmt"
	"regexp"
	"strings"
)

// jdbcPlace finds the host and the database of a JDBC URL, if nothing there can be part of a password.
var jdbcPlace = regexp.MustCompile(`^jdbc:\w+://((?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d+)?/[\w-]+)(?:\?|$)`)

// explainJDBC says how to write a URL that was copied from a Java program's settings.
func explainJDBC(address string) error {
	place := "host:port/database"
	// An @ may end a password that has a slash or a ? in it, and whose start looks like a port.
	if match := jdbcPlace.FindStringSubmatch(address); match != nil && !strings.Contains(address, "@") {
		place = match[1]
	}
	var form string
	switch driver, _, _ := strings.Cut(strings.TrimPrefix(address, "jdbc:"), ":"); driver {
	case "mysql", "mariadb":
		form = "mysql://user:password@" + place + " without JDBC's parameters, and add ?tls=true for TLS"
	case "postgresql":
		form = "postgres://user:password@" + place + ", keep sslmode, write currentSchema as search_path, and leave out JDBC's other parameters"
	default:
		form = "mysql://user:password@host:port/database or postgres://user:password@host:port/database"
	}
	return fmt.Errorf("it is a JDBC URL: write %s", form)
}
