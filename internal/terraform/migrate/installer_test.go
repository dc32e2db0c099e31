package migrate_test

import (
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

func withProvider(options migrate.Options) migrate.Options {
	options.Provider = true
	return options
}

func TestARequiredVersionMayRuleTheProviderOut(t *testing.T) {
	for constraint, allowed := range map[string]bool{
		">= 0.13": true, "~> 1.5": true, "1.12.2": true, "> 1.10.0, < 1.10.2": true, ">= 1.3, != 1.10.0": true, "<= 1.10.0": true,
		"~> 1.5.0": false, "< 1.10": false, "= 1.9.8": false, ">= 1.3, < 1.6": false,
	} {
		for name, text := range map[string]string{
			"versions.tf":      `terraform { required_version = "` + constraint + `" }`,
			"versions.tf.json": `{"terraform": {"required_version": "` + constraint + `"}}`,
		} {
			plan, _ := eksWith().and(name, text).migrated(t, withProvider(direct()))
			if refused := strings.Contains(report(plan), name+":1: this required version rules out"); refused == allowed || plan.IsEmpty() == allowed {
				t.Errorf("%s in %s:\n%s", constraint, name, outcome(plan))
			}
		}
	}
	tree := files{"main.tf": `terraform { required_version = "< 1.6" }` + "\n" + calling(), "c/main.tf": kubernetes(runs("kube-cred", `["get", "prod"]`))}
	if plan := tree.repository(t, withProvider(direct()))["c"]; !plan.IsEmpty() || !strings.Contains(report(plan), "rules out") {
		t.Errorf("the child of an old module:\n%s", outcome(plan))
	}
}

func TestTheProviderNeedsAPlaceToBeDeclared(t *testing.T) {
	gke := kubernetes(runs("gke-gcloud-auth-plugin", "[]"))
	for why, module := range map[string]files{
		"in a file that is JSON":           {"main.tf": gke, "v.tf.json": `{"terraform": {"required_providers": {"aws": {}}}}`},
		"may define required_providers":    {"main.tf": gke, "v.tf": "terraform { required_providers {"},
		"its file is an override":          {"override.tf": gke},
		"has no one place":                 {"main.tf": gke, "main.tofu": gke},
		"does not show the gateway's addr": {"main.tf": kubernetes("host = var.host", runs("kube-cred", `["get", "a", "--gateway-port", "1"]`))},
	} {
		if plan, _ := module.migrated(t, withProvider(direct())); !plan.IsEmpty() || !strings.Contains(report(plan), why) {
			t.Errorf("want no change, and %s in\n%s", why, outcome(plan))
		}
	}
}

func TestTheProvidersSourceIsTheModulesOwnUnlessOneIsNamed(t *testing.T) {
	const own, named = "tf.example.com/infra/kubecred", "tf.example.com/platform/kubecred"
	module := eksWith().and("versions.tf", tfwrite.Requirements(own))
	for given, want := range map[string]string{"": own, named: named} {
		options := withProvider(direct())
		options.ProviderSource = given
		if plan, after := module.migrated(t, options); plan.ProviderSource != want || after["versions.tf"] != tfwrite.Requirements(want) || plan.NeedsPath {
			t.Errorf("given %q:\n%s", given, outcome(plan))
		}
	}
}

func TestABlockKeepsItsFormOnTheWayToTheGateway(t *testing.T) {
	_, provided := eksWith().migrated(t, withProvider(direct()))
	_, twoSteps := provided.migrated(t, throughGateway())
	options := throughGateway()
	options.Gateway.Settings.KubernetesVersion = "1.33"
	plan, _ := twoSteps.migrated(t, options)
	for _, want := range []string{`"--gateway-port=${ephemeral.kubecred_exec.this.gateway_port}"`, "command = ephemeral.kubecred_exec.this.command", `"1.33"`, "this.gateway_ca"} {
		if !strings.Contains(outcome(plan), want) {
			t.Errorf("want %s in\n%s", want, outcome(plan))
		}
	}
	committed := files{"main.tf": kubernetes(`host = "https://prod"`, runs("${path.module}/bin/kube-cred", `["get", "prod"]`))}
	if plan, _ = committed.migrated(t, throughGateway()); !strings.Contains(outcome(plan), `"${path.module}/bin/kube-cred"`) {
		t.Errorf("a committed program is lost:\n%s", outcome(plan))
	}
}

func TestDynamicCredentialsCarryOver(t *testing.T) {
	const aks = `data "azurerm_kubernetes_cluster" "x" {` + "\nname = \"n\"\nresource_group_name = \"g\"\n}\n"
	for want, module := range map[string]files{
		"AWS_SHARED_CREDENTIALS_FILE = var.tfc_vault_backed_aws": eksWith("shared_credentials_files = [var.tfc_vault_backed_aws_dynamic_credentials.default.shared_credentials_file]"),
		"GOOGLE_CREDENTIALS = var.tfc_gcp":                       gkeWith("credentials = var.tfc_gcp_dynamic_credentials.default.credentials"),
		"var.tfc_vault_dynamic_credentials.default.token_filename": vaultWith(
			"skip_child_token = true", "address = var.tfc_vault_dynamic_credentials.default.address", "namespace = var.tfc_vault_dynamic_credentials.default.namespace",
			block("auth_login_token_file", "filename = var.tfc_vault_dynamic_credentials.default.token_filename")),
		"ARM_OIDC_TOKEN_FILE_PATH = var.tfc_azure": {"main.tf": aks + block(`provider "azurerm"`, "use_oidc = true", "use_cli = false",
			"client_id_file_path = var.tfc_azure_dynamic_credentials.default.client_id_file_path", "oidc_token_file_path = var.tfc_azure_dynamic_credentials.default.oidc_token_file_path") +
			kubernetes("client_certificate = data.azurerm_kubernetes_cluster.x.kube_config[0].client_certificate", "client_key = data.azurerm_kubernetes_cluster.x.kube_config[0].client_key")},
	} {
		if plan, _ := module.and("cloud_block.tf", block("terraform", "cloud {}")).migrated(t, withProvider(direct())); !strings.Contains(outcome(plan), want) {
			t.Errorf("want %s in\n%s", want, outcome(plan))
		}
	}
}

func TestPrintedBlocksNeedNoMigration(t *testing.T) {
	clusters := []tfwrite.Cluster{{Name: "prod", Args: []string{"get", "prod"}, Path: tfwrite.ClusterPath("eks", nil, nil)}}
	for _, gateway := range []*tfwrite.Gateway{nil, {}} {
		text := tfwrite.Providers(clusters, tfwrite.Form{Gateway: gateway, ProviderSource: tfwrite.OwnProviderSource})
		if plan, _ := (files{"main.tf": text + `resource "helm_release" "app" {}`}).migrated(t, withProvider(direct())); !plan.IsEmpty() || len(plan.Done) != 2 {
			t.Errorf("%s\nbecomes %s", text, outcome(plan))
		}
	}
}
