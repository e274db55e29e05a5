package storetest

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

// serverTLS is how a database serves TLS.
type serverTLS struct {
	*ClientTLS
	serverFile string   // the server's key and certificate
	port       int      // Redis has a second one for TLS
	flags      []string // for the server's command line
}

// NewTLSURL restarts the server with TLS, and returns the URL of an empty database whose user must
// show a client certificate. The URL itself does not ask for TLS. Call it once for a server.
func (d *Database) NewTLSURL(tb testing.TB) (string, *ClientTLS) {
	tb.Helper()
	address, err := url.Parse(d.NewURL(tb))
	Require(tb, err)
	client, serverPEM, err := issueCertificates(d.dir)
	Require(tb, err)
	d.tls = &serverTLS{ClientTLS: client, port: d.port}
	d.tls.serverFile, err = d.writeUnprivileged("server.pem", string(serverPEM))
	Require(tb, err)

	switch d.engine {
	case mysqlEngine:
		address.User = url.UserPassword("certified", d.password)
		d.tls.flags = []string{"--ssl-ca=" + client.CAFile, "--ssl-cert=" + d.tls.serverFile, "--ssl-key=" + d.tls.serverFile}
		Require(tb, d.admin(fmt.Sprintf("GRANT ALL ON *.* TO certified IDENTIFIED BY '%s' REQUIRE X509", d.password)))
	case postgresEngine:
		address.User = url.UserPassword("certified", d.password)
		d.tls.flags = []string{"--ssl=on", "--ssl_ca_file=" + client.CAFile, "--ssl_cert_file=" + d.tls.serverFile, "--ssl_key_file=" + d.tls.serverFile}
		const access = "hostssl all certified all scram-sha-256 clientcert=verify-ca\nhost all firn all scram-sha-256\n"
		Require(tb, os.WriteFile(filepath.Join(d.dataDir(), "pg_hba.conf"), []byte(access), 0o600))
		Require(tb, d.admin(fmt.Sprintf("CREATE USER certified SUPERUSER PASSWORD '%s'", d.password)))
	case redisEngine:
		ports, err := freePorts(1)
		Require(tb, err)
		d.tls.port, d.tls.flags = ports[0], d.tls.redisFlags(ports[0])
	}
	d.Kill()
	Require(tb, d.Start())
	address.Host = loopback(d.tls.port)
	return address.String(), client
}

func (t *serverTLS) redisFlags(port int) []string {
	return []string{"--tls-port", fmt.Sprint(port), "--tls-ca-cert-file", t.CAFile, "--tls-cert-file", t.serverFile, "--tls-key-file", t.serverFile}
}
