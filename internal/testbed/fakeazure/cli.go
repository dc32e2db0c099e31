package fakeazure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// CLI is a script to serve as az. It knows the accounts in azureProfile.json, and picks
// and refuses as the real one does. With FAKE_AZ_ONLY set, it has a token only for that
// audience, like a job's login whose federated token has expired.
func (s *Server) CLI() string {
	return `#!/bin/sh
said=$(curl -s --fail-with-body --noproxy '*' --data-urlencode "args=$*" --data-urlencode "cloud=$AZURE_CLOUD_NAME" --data-urlencode "only=$FAKE_AZ_ONLY" \
	--data-urlencode "profile@${AZURE_CONFIG_DIR:-$HOME/.azure}/azureProfile.json" ` + s.URL + `/cli) ||
	{ echo "ERROR: ${said:-Please run 'az login' to setup account.}" >&2; exit 1; }
printf '%s\n' "$said"
`
}

// ManagedIdentity is the user's name after `az login --identity`.
const ManagedIdentity = "systemAssignedIdentity"

// Account is a subscription that az is logged in to. All but User have a default.
type Account struct {
	User, Subscription, Name, Tenant, Cloud string
}

// Profile is azureProfile.json after `az login`.
func Profile(user string) string { return ProfileOf(Account{User: user}) }

// ProfileOf is azureProfile.json, with the BOM that az writes. The first account is the default.
func ProfileOf(accounts ...Account) string {
	var all []cliAccount
	for i, a := range accounts {
		user := cliUser{Name: a.User, Type: "user"}
		if a.User == ManagedIdentity {
			user.Type, user.Identity = "servicePrincipal", "MSI"
		}
		all = append(all, cliAccount{cmp.Or(a.Subscription, Subscription), cmp.Or(a.Name, "Main"), "Enabled", cmp.Or(a.Tenant, Tenant), cmp.Or(a.Cloud, "AzureCloud"), i == 0, user})
	}
	text, _ := json.Marshal(fakecloud.Object{"subscriptions": all})
	return "\ufeff" + string(text)
}

type cliAccount struct {
	ID        string  `json:"id"`
	Name      string  `json:"name"`
	State     string  `json:"state"`
	Tenant    string  `json:"tenantId"`
	Cloud     string  `json:"environmentName"`
	IsDefault bool    `json:"isDefault"`
	User      cliUser `json:"user"`
}

type cliUser struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Identity string `json:"assignedIdentityInfo,omitempty"`
}

func (s *Server) runCLI(w http.ResponseWriter, r *http.Request) {
	var profile struct{ Subscriptions []cliAccount }
	_ = json.Unmarshal([]byte(strings.TrimPrefix(r.FormValue("profile"), "\ufeff")), &profile) // it then has no account
	accounts := slices.DeleteFunc(profile.Subscriptions, func(a cliAccount) bool { return a.Cloud != cmp.Or(r.FormValue("cloud"), "AzureCloud") })
	flags := pflag.NewFlagSet("az", pflag.ContinueOnError)
	flags.StringP("output", "o", "", "")
	subscription, tenant := flags.StringP("subscription", "s", "", ""), flags.StringP("tenant", "t", "", "")
	resource, scope := flags.String("resource", "", ""), flags.String("scope", "", "")
	if err := flags.Parse(strings.Fields(r.FormValue("args"))); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	account, err := pickAccount(accounts, *subscription)
	audience := cmp.Or(*resource, strings.TrimSuffix(*scope, "/.default"))
	switch command := strings.Join(flags.Args(), " "); {
	case command == "version":
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"azure-cli": "2.77.0"})
	case command == "account list":
		_ = json.NewEncoder(w).Encode(accounts)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case command == "account show":
		_ = json.NewEncoder(w).Encode(account)
	case command != "account get-access-token" || audience == "":
		http.Error(w, "the stand-in has no such command", http.StatusBadRequest)
	case *subscription != "" && *tenant != "":
		http.Error(w, "give a subscription or a tenant, and not both", http.StatusBadRequest)
	case *tenant != "" && account.User.Name == ManagedIdentity:
		http.Error(w, "a managed identity takes no tenant", http.StatusBadRequest)
	case audience != cmp.Or(r.FormValue("only"), audience):
		http.Error(w, "AADSTS700024: the federated token has expired", http.StatusBadRequest)
	default:
		name := account.User.Name
		if in := cmp.Or(*tenant, account.Tenant); in != Tenant {
			name += " in " + in
		}
		token, expires := s.grant(Grant{Audience: audience, Proof: "cli"}, name)
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{
			"accessToken": token, "expires_on": expires, "expiresOn": time.Unix(expires, 0).Format("2006-01-02 15:04:05.000000"), "tenant": cmp.Or(*tenant, account.Tenant), "tokenType": "Bearer",
		})
	}
}

func pickAccount(accounts []cliAccount, wanted string) (cliAccount, error) {
	if len(accounts) == 0 {
		return cliAccount{}, errors.New("run 'az login' to set up an account")
	}
	found := slices.DeleteFunc(slices.Clone(accounts), func(a cliAccount) bool {
		return (wanted != "" || !a.IsDefault) && !strings.EqualFold(a.ID, wanted) && !strings.EqualFold(a.Name, wanted)
	})
	if len(found) != 1 {
		return cliAccount{}, fmt.Errorf("%d subscriptions match %q", len(found), wanted)
	}
	return found[0], nil
}
