package testbed

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

// serversVariable has the address at which a [Lend] answers.
const serversVariable = "KUBE_CRED_TEST_SERVERS"

// loan is what tests under Wine need of the servers, which run on Linux.
type loan struct {
	Server, CA, AdminToken string
	VaultAddr, RootToken   string
}

// Lend offers the [SharedCluster] and the Vault to the tests of another process,
// and returns the NAME=VALUE that leads [Lent] there.
func Lend(tb testing.TB, vault *Vault) string {
	tb.Helper()
	cluster, mux := SharedCluster(tb), http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(loan{cluster.Server, cluster.CA, cluster.AdminToken, vault.Addr, vault.RootToken})
	})
	mux.HandleFunc("POST /", func(_ http.ResponseWriter, r *http.Request) {
		if url := r.FormValue("webhook"); r.FormValue("ended") == "" {
			webhooks.Store(url, nil)
		} else {
			webhooks.Delete(url)
		}
	})
	lender := httptest.NewServer(mux)
	tb.Cleanup(lender.Close)
	return serversVariable + "=" + lender.URL
}

// Lent returns the servers of a [Lend], and skips the test if there is none. As
// with [SharedCluster], the test gives its objects names of its own, and the
// cluster admits the tokens that the webhooks do.
func Lent(tb testing.TB, tokenWebhooks ...string) (*Vault, *Cluster) {
	tb.Helper()
	lender := os.Getenv(serversVariable)
	if lender == "" {
		Skip(tb, "it needs the Vault and kube-apiserver that `go test ./e2e/wine` starts")
	}
	tell := func(form url.Values) {
		resp, err := trusting("").PostForm(lender, form)
		check(tb, err)
		resp.Body.Close()
	}
	for _, webhook := range tokenWebhooks {
		tell(url.Values{"webhook": {webhook}})
		tb.Cleanup(func() { tell(url.Values{"webhook": {webhook}, "ended": {"true"}}) })
	}
	resp, err := trusting("").Get(lender)
	check(tb, err)
	defer resp.Body.Close()
	var l loan
	check(tb, json.NewDecoder(resp.Body).Decode(&l))

	vault := &Vault{Addr: l.VaultAddr, RootToken: l.RootToken}
	vault.connect(tb)
	dir := tb.TempDir()
	return vault, &Cluster{
		Server: l.Server, CA: l.CA, AdminToken: l.AdminToken, CAFile: WriteFile(tb, filepath.Join(dir, "ca.crt"), l.CA),
		AdminKubeconfig: WriteFile(tb, filepath.Join(dir, "admin.yaml"), Kubeconfig(l.Server, l.CA, Credential{Token: l.AdminToken})),
	}
}

// WineCannot starts the only reason for which a test under Wine may be skipped.
const WineCannot = "Wine cannot "
