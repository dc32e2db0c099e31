package vault

import (
	"crypto/tls"
	"io/fs"
	"path/filepath"

	"github.com/hashicorp/vault/api"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
)

const caHint = "give the CA of Vault's certificate, in PEM, with --vault-cacert or VAULT_CACERT"

// trust is how the caller and Vault recognize each other in TLS. It holds PEM.
type trust struct {
	ca, serverName        string
	skipVerify            bool
	clientCert, clientKey string
}

func readTrust(env environment, caFile string) (trust, error) {
	t := trust{serverName: env.get("TLS_SERVER_NAME")}
	var err error
	if t.skipVerify, err = env.enabled("SKIP_VERIFY"); err != nil {
		return t, err
	}
	if t.ca, err = readCA(env, caFile); err != nil {
		return t, err
	}
	certFile, keyFile := env.get("CLIENT_CERT"), env.get("CLIENT_KEY")
	if certFile == "" && keyFile == "" {
		return t, nil
	}
	if certFile == "" || keyFile == "" {
		return t, usage("only one of "+env.prefix+"CLIENT_CERT and "+env.prefix+"CLIENT_KEY is set", "set both, or neither")
	}
	if t.clientCert, err = readPEM(env, env.prefix+"CLIENT_CERT", certFile); err != nil {
		return t, err
	}
	t.clientKey, err = readPEM(env, env.prefix+"CLIENT_KEY", keyFile)
	return t, err
}

// readCA takes the first that is set, in the vault command's order.
func readCA(env environment, caFile string) (string, error) {
	var setting, text string
	var err error
	switch {
	case caFile != "":
		setting = "--vault-cacert"
		text, err = readPEM(env, setting, caFile)
	case env.get("CACERT") != "":
		setting = env.prefix + "CACERT"
		text, err = readPEM(env, setting, env.get("CACERT"))
	case env.get("CACERT_BYTES") != "":
		setting, text = env.prefix+"CACERT_BYTES", env.get("CACERT_BYTES")
	case env.get("CAPATH") != "":
		setting, text = env.prefix+"CAPATH", readDirectory(env, env.c.Path(env.get("CAPATH")))
	default:
		return "", nil
	}
	if err != nil {
		return "", err
	}
	ca, ok := pemtext.CA(text)
	if !ok {
		return "", usage(setting+" has no certificate: "+pemtext.Problem(text), caHint)
	}
	return ca, nil
}

// readDirectory joins the files under dir that can be read.
func readDirectory(env environment, dir string) string {
	var text []byte
	_ = filepath.WalkDir(dir+"/", func(path string, _ fs.DirEntry, _ error) error {
		// Trying to read a directory puts it in the trace, so that a new file in it shows.
		if content, err := env.c.ReadFile(path); err == nil {
			text = append(append(text, content...), '\n')
		}
		return nil
	})
	return string(text)
}

func readPEM(env environment, setting, path string) (string, error) {
	content, err := env.c.ReadFile(path)
	if err != nil {
		return "", unreadable(fault.Usage, setting, err, "set it to the path of a PEM file")
	}
	text, ok := pemtext.Clean(string(content))
	if !ok {
		return "", usage("the file that "+setting+" names is not PEM: "+pemtext.Problem(string(content)), "save it again, from its -----BEGIN line to its -----END line")
	}
	return text, nil
}

func (t trust) configure(config *api.Config, own *tls.Config) error {
	if err := config.ConfigureTLS(&api.TLSConfig{CACertBytes: []byte(t.ca), TLSServerName: t.serverName, Insecure: t.skipVerify}); err != nil {
		return usage("the CA of Vault's certificate is damaged", caHint)
	}
	if t.clientCert == "" {
		return nil
	}
	// The library would read the files again, and they may have changed.
	pair, err := tls.X509KeyPair([]byte(t.clientCert), []byte(t.clientKey))
	if err != nil {
		return fault.Wrap(fault.Usage, err, "cannot use the client certificate for Vault", "it needs its own key, unencrypted")
	}
	// Vault's cert method trusts CAs that its listener does not announce.
	own.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return nil
}
