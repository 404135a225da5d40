// Package remote is what the connectors of brokers share: TLS, and riding out an outage.
package remote

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/weir-cql/weir/connectors/option"
)

// TLS is what the options say about encryption.
type TLS struct {
	Secure                    bool
	caFile, certFile, keyFile string
}

// ReadTLS reads tls, tls_ca, tls_cert and tls_key. Implied says that the address asks for TLS.
func ReadTLS(options *option.Set, folder string, implied bool) TLS {
	t := TLS{caFile: options.Path("tls_ca", folder), certFile: options.Path("tls_cert", folder), keyFile: options.Path("tls_key", folder)}
	hasFiles := t.caFile != "" || t.certFile != "" || t.keyFile != ""
	switch t.Secure = options.Bool("tls", hasFiles || implied); {
	case hasFiles && !t.Secure:
		options.Fail("tls", "tls = false contradicts tls_ca, tls_cert and tls_key", "")
	case implied && !t.Secure:
		options.Fail("tls", "tls = false contradicts the address", "")
	case (t.certFile == "") != (t.keyFile == ""):
		options.Fail("tls_cert", "options tls_cert and tls_key go together", "")
	}
	return t
}

// Config reads the files. It returns nil without TLS.
func (t TLS) Config() (*tls.Config, error) {
	if !t.Secure {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.caFile != "" {
		pem, err := os.ReadFile(t.caFile)
		if err != nil {
			return nil, fmt.Errorf("option tls_ca: %w", withoutPath(err))
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("option tls_ca: %s has no certificate in PEM form", t.caFile)
		}
	}
	if t.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(t.certFile, t.keyFile)
		if err != nil {
			return nil, fmt.Errorf("options tls_cert and tls_key: %w", withoutPath(err))
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// withoutPath keeps a key that was given in place of its file's name out of the error.
func withoutPath(err error) error {
	if fault, ok := errors.AsType[*os.PathError](err); ok && strings.Contains(fault.Path, "-----") {
		return errors.New("give the name of a file, not its text")
	}
	return err
}
