package pki

import (
	"crypto/x509"
	"net"
	"os"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestAUsersCAVouchesForLoopbackAlone(t *testing.T) {
	c := caller.New(testbed.HomeEnv(t.TempDir()), "/")
	ca, written, err := UserCA(t.Context(), c)
	if err != nil || !written {
		t.Fatalf("written %v: %v", written, err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca.certificate)
	for _, host := range []string{"127.0.0.1", "127.0.0.2", "::1", "10.0.0.1", "example.com", "localhost"} {
		leaf := template(host)
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = []net.IP{ip}
		} else {
			leaf.DNSNames = []string{host}
		}
		signed, err := ca.sign(leaf, ca.key.Public())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := signed.Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); (err == nil) != (host == "127.0.0.1") {
			t.Errorf("for %s: %v", host, err)
		}
	}
	if err := os.WriteFile(c.HashiCorpPath(CAFile), []byte("cut short"), 0o600); err != nil {
		t.Fatal(err)
	}
	if again, written, err := UserCA(t.Context(), c); err != nil || !written || again.PEM() != ca.PEM() {
		t.Errorf("a damaged certificate is not restored: written %v, %v", written, err)
	}
}
