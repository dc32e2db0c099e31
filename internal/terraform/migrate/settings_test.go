package migrate_test

import (
	"strings"
	"testing"
)

func runsWith(command, args, env string) files {
	return withBlock(block("exec", `command = "`+command+`"`, "args = "+args, env))
}

func TestAProgramsTimeLimitIsCarriedOver(t *testing.T) {
	const kubelogin = `"get-token", "-l", "azurecli", "--server-id", "s"`
	for want, module := range map[string]files{
		`env = { KUBE_CRED_TIMEOUT = "120s" }`:                              runsWith("kubelogin", `[`+kubelogin+`, "--timeout", "120s"]`, ""),
		`env = merge(var.env, { KUBE_CRED_TIMEOUT = var.limit })`:           runsWith("kubelogin", `[`+kubelogin+`, "--timeout=${var.limit}"]`, "env = var.env"),
		`env = { KUBE_CRED_TIMEOUT = var.slow ? "2m" : "" }`:                runsWith("kubelogin", `concat([`+kubelogin+`], var.slow ? ["--timeout", "2m"] : [])`, ""),
		`merge({ AZURE_CLI_TIMEOUT = "3m" }, { KUBE_CRED_TIMEOUT = "3m" })`: runsWith("kubelogin", `[`+kubelogin+`, "--timeout", "2m"]`, `env = { AZURE_CLI_TIMEOUT = "3m" }`),
		`env = { KUBE_CRED_TIMEOUT = "5m" }`:                                runsWith("kubelogin", `[`+kubelogin+`, "--timeout", "2m"]`, `env = { KUBE_CRED_TIMEOUT = "5m" }`),
		`env = { KUBE_CRED_TIMEOUT = "1m30s" }`:                             runsWith("aws", `["eks", "get-token", "--cluster-name", "c", "--cli-read-timeout", 90]`, ""),
	} {
		plan, after := module.migrated(t, direct())
		if got := strings.Join(strings.Fields(after["main.tf"]), " "); !strings.Contains(got, want) || strings.Contains(got, "timeout") {
			t.Errorf("%s%swant %s", after["main.tf"], report(plan), want)
		}
	}
}

func TestABlockStaysWhereASettingWouldBeLost(t *testing.T) {
	const aws, kubelogin = `"eks", "get-token", "--cluster-name", "c"`, `["get-token", "--server-id", "s"]`
	for why, module := range map[string]files{
		"--no-verify-ssl":        runsWith("aws", `[`+aws+`, "--no-verify-ssl"]`, ""),
		"is not a constant":      runsWith("aws", `[`+aws+`, "--cli-read-timeout", var.limit]`, ""),
		"AWS_ACCESS_KEY":         runsWith("aws-iam-authenticator", `["token", "-i", "c"]`, "env = { AWS_ACCESS_KEY = var.key }"),
		"CLOUDSDK_PROXY_ADDRESS": runsWith("gke-gcloud-auth-plugin", "[]", "env = { CLOUDSDK_PROXY_ADDRESS = var.proxy }"),
		"its login is none of":   runsWith("kubelogin", kubelogin, `env = { AAD_LOGIN_METHOD = "ropc" }`),
		"its cache directory":    runsWith("kubelogin", kubelogin, `env = { KUBECACHEDIR = "/second" }`),
	} {
		t.Run(why, func(t *testing.T) { module.wantLeft(t, false, why) })
	}
}
