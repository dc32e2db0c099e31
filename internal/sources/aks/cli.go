package aks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/suggest"
)

// cliAccount is the Azure CLI's record of one subscription, which says whose tokens it gives.
type cliAccount struct {
	ID, Name, TenantID, EnvironmentName string
	IsDefault                           bool
	User                                struct {
		Name, Type      string
		ManagedIdentity string `json:"assignedIdentityInfo"`
	}

	dir, program string
}

// readCLI picks the account as `az account get-access-token` does, so that
// `az login` and `az account set` show on the next call.
func (r *reading) readCLI() error {
	who, dir := r.who, r.c.Path(cmp.Or(r.c.Getenv("AZURE_CONFIG_DIR"), "~/.azure"))
	program, installed := r.c.LookPath("az")
	if !installed {
		return fault.New(fault.LoginRequired, "no Azure identity was found: the Azure CLI, az, is not on PATH", "install it and run `az login`, set the ARM_* variables, or choose another --login")
	}
	path := filepath.Join(dir, "azureProfile.json")
	text, err := r.c.ReadFile(path)
	var profile struct{ Subscriptions []cliAccount }
	if err != nil && !errors.Is(err, fs.ErrNotExist) || len(text) > 0 && json.Unmarshal(text, &profile) != nil {
		return fault.New(fault.LoginRequired, "cannot read the Azure CLI's "+path, "run `az login`")
	}
	active, err := r.activeCloud(dir)
	if err != nil {
		return err
	}
	// A tenant wins over a subscription, as az takes only one of them.
	wanted := ""
	if who.tenant == "" {
		wanted = r.subscription
		if r.login == "" {
			wanted = who.subscription
		}
	}
	i := slices.IndexFunc(profile.Subscriptions, func(a cliAccount) bool {
		return cmp.Or(a.EnvironmentName, active) == active && (wanted == "" && a.IsDefault || strings.EqualFold(a.ID, wanted) || wanted != "" && strings.EqualFold(a.Name, wanted))
	})
	switch {
	case i < 0 && wanted != "" && len(profile.Subscriptions) > 0:
		return fault.New(fault.LoginRequired, fmt.Sprintf("the Azure CLI has no subscription %q", suggest.Word(wanted)), "run `az login` as somebody who has it; `az account list` shows those that it knows")
	case i < 0:
		return fault.New(fault.LoginRequired, "the Azure CLI is not logged in", "run `az login`")
	}
	who.cli = profile.Subscriptions[i]
	who.cli.dir, who.cli.program, who.origin, r.environment = dir, program, "the Azure CLI", cmp.Or(r.environment, active)
	if who.subscription == "" || wanted != "" {
		who.subscription = who.cli.ID
	}
	return nil
}

func (r *reading) activeCloud(dir string) (string, error) {
	text, _ := r.c.ReadFile(filepath.Join(dir, "config")) // there is often none
	name := r.c.Getenv("AZURE_CLOUD_NAME")
	if found := cloudSetting.FindSubmatch(text); name == "" && found != nil {
		name = string(found[1])
	}
	_, err := cloudNamed(name)
	return cmp.Or(name, "AzureCloud"), err
}

var cloudSetting = regexp.MustCompile(`(?m)^\[cloud\][^\[]*?^name[ \t]*[=:][ \t]*(\S+)`)

// cliFailure goes by az's words, which the library passes on as text.
func cliFailure(err error) *fault.Error {
	said := strings.TrimSpace(strings.TrimPrefix(err.Error(), "AzureCLICredential: "))
	first, _, _ := strings.Cut(said, "\n")
	message := fmt.Sprintf("the Azure CLI gave no token: %.300q", strings.TrimSpace(first))
	if strings.Contains(said, "az login") || strings.Contains(said, "AADSTS") {
		return fault.New(fault.LoginRequired, message, "run `az login`")
	}
	return fault.New(fault.Unavailable, message, "run `az account get-access-token --query expiresOn` to see why")
}
