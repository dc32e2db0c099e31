package aks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources/common/inifile"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// cliAccount is the Azure CLI's record of one subscription, which says whose tokens it gives.
type cliAccount struct {
	ID, Name, TenantID, EnvironmentName string
	IsDefault                           bool
	User                                struct {
		Name, Type      string
		ManagedIdentity string `json:"assignedIdentityInfo"`
		CloudShellID    bool
	}

	dir, program string
}

// isManaged is true after `az login --identity`, and in Cloud Shell.
func (a cliAccount) isManaged() bool {
	return a.User.CloudShellID || a.User.Type == "servicePrincipal" && (a.User.Name == "systemAssignedIdentity" || a.User.Name == "userAssignedIdentity")
}

// readCLI picks the account as `az account get-access-token` does, so that
// `az login` and `az account set` show on the next call.
func (r *principalReader) readCLI() (err error) {
	who, dir := r.who, r.c.Path(cmp.Or(r.c.Getenv("AZURE_CONFIG_DIR"), "~/.azure"))
	program, installed := r.c.LookPath("az")
	if !installed {
		return fault.New(fault.LoginRequired, "no Azure identity was found: the Azure CLI, az, is not on PATH", "install it and run `az login`, set the ARM_* variables, or choose another --login")
	}
	// az takes a tenant or a subscription. The provider prefers the second, and --login the first.
	wanted := ""
	if r.login == "" {
		wanted = who.subscription
	} else if who.tenant == "" {
		wanted = r.subscription
	}
	if who.cli, err = r.findAccount(dir, wanted); err != nil {
		return err
	}
	who.cli.dir, who.cli.program, who.origin = dir, program, "the Azure CLI"
	if wanted != "" || who.cli.isManaged() && (r.login == "" || strings.EqualFold(who.tenant, who.cli.TenantID)) { // for which az refuses any tenant
		who.tenant = ""
	}
	if who.subscription == "" || wanted != "" {
		who.subscription = who.cli.ID
	}
	return nil
}

// findAccount returns the active cloud's account with that id or name, or else its default one.
func (r *principalReader) findAccount(dir, wanted string) (cliAccount, error) {
	path := filepath.Join(dir, "azureProfile.json")
	text, err := r.c.ReadFile(path)
	var profile struct{ Subscriptions []cliAccount }
	if err != nil && !errors.Is(err, fs.ErrNotExist) || len(text) > 0 && json.Unmarshal(text, &profile) != nil {
		return cliAccount{}, fault.New(fault.LoginRequired, "cannot read the Azure CLI's "+path, "run `az login`")
	}
	var found []cliAccount
	active := r.activeCloud(dir)
	for _, a := range profile.Subscriptions {
		a.EnvironmentName = cmp.Or(a.EnvironmentName, active)
		if a.EnvironmentName == active && (wanted == "" && a.IsDefault || wanted != "" && (strings.EqualFold(a.ID, wanted) || strings.EqualFold(a.Name, wanted))) {
			found = append(found, a)
		}
	}
	switch {
	case len(found) == 0 && wanted != "" && len(profile.Subscriptions) > 0:
		return cliAccount{}, fault.New(fault.LoginRequired, fmt.Sprintf("the Azure CLI has no subscription %q", suggest.Word(wanted)), "run `az login` as somebody who has it; `az account list` shows those that it knows")
	case len(found) == 0:
		return cliAccount{}, fault.New(fault.LoginRequired, "the Azure CLI is not logged in", "run `az login`")
	case len(found) > 1 && wanted != "":
		return cliAccount{}, fault.New(fault.Usage, fmt.Sprintf("the Azure CLI has several subscriptions named %q", suggest.Word(wanted)), "give the id of one; `az account list` shows them")
	}
	return found[0], nil
}

func (r *principalReader) activeCloud(dir string) string {
	text, _ := r.c.ReadFile(filepath.Join(dir, "config")) // there is often none
	name := r.c.Getenv("AZURE_CLOUD_NAME")
	if found := cloudSetting.FindSubmatch(text); name == "" && found != nil {
		name = string(found[1])
	}
	return cmp.Or(name, "AzureCloud")
}

// cliCloud may be any that az is in. Only finding a cluster needs its addresses,
// which az keeps in a file for a cloud that was registered with it.
func (r *principalReader) cliCloud() (azureCloud, error) {
	name := cmp.Or(r.environment, r.who.cli.EnvironmentName)
	cloud, unknown := cloudNamed(name)
	if unknown == nil {
		return cloud, nil
	} else if r.cluster == "" {
		return azureCloud{authority: name}, nil
	}
	registered, err := inifile.Read(r.c, filepath.Join(r.who.cli.dir, "clouds.config"))
	if err != nil {
		return cloud, err
	}
	endpoints := registered.Section(name)
	cloud = azureCloud{name, strings.TrimSuffix(endpoints["endpoint_resource_manager"], "/"), endpoints["endpoint_active_directory_resource_id"]}
	if !strings.HasPrefix(cloud.manager, "https://") || cloud.audience == "" {
		return cloud, fault.New(fault.Usage, fmt.Sprintf("the Resource Manager of the cloud %q is not known, so no cluster can be looked up there", suggest.Word(name)),
			"pass --server and --certificate-authority in place of --resource-group and --cluster-name")
	}
	return cloud, nil
}

var cloudSetting = regexp.MustCompile(`(?m)^\[cloud\][^\[]*?^name[ \t]*[=:][ \t]*([^\r\n]*\S)`)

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
