package fakeazure

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// managedToken speaks App Service's protocol, so that no library looks for the metadata service.
func (s *Server) managedToken(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Identity-Header") != s.identityHeader {
		fakecloud.Reply(w, http.StatusUnauthorized, fakecloud.Object{"message": "the identity header is wrong"})
		return
	}
	g := Grant{Client: r.FormValue("client_id"), Audience: r.FormValue("resource"), Proof: "managed"}
	token, expires := s.grant(g, cmp.Or(g.Client, r.FormValue("mi_res_id"), "system-assigned"))
	fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"access_token": token, "expires_on": strconv.FormatInt(expires, 10), "resource": g.Audience, "token_type": "Bearer"})
}

// CLI is a script to serve as az. It gives tokens of the account in [Profile].
func (s *Server) CLI() string {
	return `#!/bin/sh
[ "$1 $2" = "account get-access-token" ] || exit 2
curl -sf --noproxy '*' --data-urlencode "args=$*" --data-urlencode "profile@${AZURE_CONFIG_DIR:-$HOME/.azure}/azureProfile.json" ` + s.URL + `/cli ||
	{ echo "ERROR: Please run 'az login' to setup account." >&2; exit 1; }
`
}

// Profile is azureProfile.json after `az login`, with the BOM that az writes.
func Profile(user string) string {
	return fmt.Sprintf("\ufeff"+`{"subscriptions": [{"id": %q, "name": "Main", "state": "Enabled", "user": {"name": %q, "type": "user"}, "isDefault": true, "tenantId": %q, "environmentName": "AzureCloud"}]}`, Subscription, user, Tenant)
}

func (s *Server) cliToken(w http.ResponseWriter, r *http.Request) {
	var profile struct {
		Subscriptions []struct{ User struct{ Name string } }
	}
	resource := regexp.MustCompile(`--(?:resource|scope) (\S+)`).FindStringSubmatch(r.FormValue("args"))
	if json.Unmarshal([]byte(strings.TrimPrefix(r.FormValue("profile"), "\ufeff")), &profile) != nil || len(profile.Subscriptions) == 0 || resource == nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	token, expires := s.grant(Grant{Audience: strings.TrimSuffix(resource[1], "/.default"), Proof: "cli"}, profile.Subscriptions[0].User.Name)
	fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"accessToken": token, "expires_on": expires, "tenant": Tenant, "tokenType": "Bearer"})
}
