// Package advice adds to an error what the user of the firn command can do about it.
package advice

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/firn-id/firn/coordinator"
	"github.com/firn-id/firn/pkg/client"
	"github.com/firn-id/firn/pkg/shortcode"
)

// CrowdedSpace follows the name of a code space that is nearly full.
var CrowdedSpace = fmt.Sprintf("has passed %.0f%% of its codes; create a longer one with another --prefix", 100*shortcode.CrowdedShare)

// ForStore adds the fix to a failed call to a store, unless the store has answered with a reason.
func ForStore(err error) error {
	_, unavailable := errors.AsType[*coordinator.UnavailableError](err)
	if err == nil || unavailable || errors.Is(err, coordinator.ErrIncompatible) {
		return err
	}
	return fmt.Errorf("%w; check --zk or --db, and that the store is running", err)
}

// ForClient adds the fix to a client's error, unless a node has explained itself.
func ForClient(err error) error {
	switch refusal, refused := errors.AsType[*client.Error](err); {
	case refused && refusal.Status == http.StatusUnauthorized:
		return fmt.Errorf("%w; give the secret in FIRN_TOKEN or --token-file", err)
	case refused && refusal.Code != "":
		return err
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("%w: check the host in --url, and give its authority as --ca-file", err)
	case errors.Is(err, client.ErrBadAnswer), errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		return fmt.Errorf("%w: check --url", err)
	}
	return fmt.Errorf("%w: start a node with firn serve, or give --url, with https:// for a node that has TLS", err)
}
