package migrate_test

import (
	"strings"
	"testing"
)

// A lookup by name under another identity could find another account's cluster.
func TestTheGatewayLooksAClusterUpOnlyAsItsOwnProviderWould(t *testing.T) {
	const (
		prod      = `profile = "prod"`
		eksHost   = "host = data.aws_eks_cluster.x.endpoint"
		aksHost   = "host = data.azurerm_kubernetes_cluster.x.kube_config[0].host"
		getToken  = `["eks", "get-token", "--cluster-name", "prod"`
		kubelogin = `["get-token", "--login", "azurecli", "--server-id", "s"`
	)
	eks := func(provider string, credential ...string) string {
		return block(`provider "aws"`, provider) + block(`provider "aws"`, `alias = "other"`, `profile = "other"`) +
			`data "aws_eks_cluster" "x" { name = "prod" }` + "\n" + kubernetes(append(credential, eksHost)...)
	}
	withEnv := func(env string) string { return block("exec", `command = "aws"`, "args = "+getToken+"]", "env = "+env) }
	aks := func(provider, args string) string {
		return block(`provider "azurerm"`, provider, "features {}") + block(`data "azurerm_kubernetes_cluster" "x"`, `name = "n"`, `resource_group_name = "g"`) +
			kubernetes(aksHost, runs("kubelogin", kubelogin+args+"]"))
	}
	for name, c := range map[string]struct {
		text    string
		looksUp bool
	}{
		"one provider":                   {eks(prod, "token = "+authToken) + authData, true},
		"the same profile":               {eks(prod, runs("aws", getToken+`, "--profile", "prod"]`)), true},
		"the same profile in env":        {eks(prod, withEnv(`{ AWS_PROFILE = "prod" }`)), true},
		"an account that is named":       {eks(`allowed_account_ids = ["111122223333"]`, runs("aws", getToken+`, "--profile", "admin"]`)), true},
		"a token of another provider":    {eks(prod, "token = "+authToken) + block(`data "aws_eks_cluster_auth" "x"`, "provider = aws.other", `name = "prod"`), false},
		"a program with no profile":      {eks(prod, runs("aws", getToken+"]")), false},
		"a program with its own profile": {eks(`region = "r"`, withEnv(`{ AWS_PROFILE = "dev" }`)), false},
		"a program with its own role":    {eks(`region = "r"`, runs("aws", getToken+`, "--role-arn", var.role]`)), false},
		"a program with its own config":  {eks(`region = "r"`, withEnv(`{ AWS_CONFIG_FILE = "c" }`)), false},
		"a provider with its own keys":   {eks("access_key = var.id", runs("aws", getToken+"]")), false},
		"the same subscription":          {aks(`subscription_id = "a"`, `, "--subscription", "a"`), true},
		"no subscription in the program": {aks(`subscription_id = "a"`, ""), true},
		"another subscription":           {aks(`subscription_id = "a"`, `, "--subscription", "b"`), false},
		"the shell's subscription":       {aks(`tenant_id = "t"`, `, "--subscription", "b"`), false},
	} {
		plan, _ := files{"main.tf": c.text}.migrated(t, throughGateway())
		if got := outcome(plan); len(plan.Migrated) != 1 || strings.Contains(got, `"--server",`) == c.looksUp {
			t.Errorf("%s: want a lookup: %t, and got\n%s", name, c.looksUp, got)
		}
	}
}
