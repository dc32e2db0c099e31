package adopt

import (
	"reflect"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// userRunning writes a kubeconfig from a command line, which may start with variables.
func userRunning(t *testing.T, line string) (path string) {
	t.Helper()
	words, env := strings.Fields(line), ""
	for ; strings.Contains(words[0], "="); words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		env += "\n      - {name: " + name + ", value: '" + value + "'} # mine"
	}
	return save(t, "users:\n- name: u\n  user:\n    exec:\n      apiVersion: client.authentication.k8s.io/v1beta1\n      command: "+words[0]+
		"\n      args: ['"+strings.Join(words[1:], "', '")+"']\n      env:"+env+"\n")
}

const (
	kubelogin     = "kubelogin get-token --server-id s "
	awsCLI        = "aws eks get-token --cluster-name c "
	authenticator = "aws-iam-authenticator token -i c "
	googlePlugin  = "gke-gcloud-auth-plugin -v=1 "
)

func TestATimeLimitIsCarriedOverAndUndone(t *testing.T) {
	for line, want := range map[string]string{
		kubelogin + "-l azurecli --timeout 120s":                                      "2m0s",
		kubelogin + "-l azurecli --logtostderr":                                       "1m0s",
		kubelogin + "-l msi":                                                          "",
		kubelogin + "-l azd --timeout 90s":                                            "1m30s",
		"AZURE_CLI_TIMEOUT=3m " + kubelogin + "-l azurecli --timeout 120s":            "3m0s",
		"AZURE_CLI_TIMEOUT=3m " + kubelogin + "-l msi --disable-environment-override": "",
		"KUBE_CRED_TIMEOUT=2m0s " + kubelogin + "-l azurecli --timeout 120s":          "2m0s",
		"AWS_PROFILE=a " + awsCLI + "--cli-read-timeout 100 --cli-conn=20":            "2m0s",
		awsCLI + "--cli-read-timeout 0":                                               "1h0m0s",
		awsCLI + "--cli-read-timeout 5":                                               "",
		"CLOUDSDK_CORE_PROJECT=p CLOUDSDK_CONFIG=/c " + googlePlugin:                  "",
	} {
		path, o, ok := userRunning(t, line), options(t), succeeding(t)
		o.Wrap = strings.Contains(line, "azd")
		original := asKubectl(t, path)
		reason := ok(o.File(t.Context(), path)).Users[0].LeftBecause
		var got []string
		for _, variable := range asKubectl(t, path).AuthInfos["u"].Exec.Env {
			if variable.Name == "KUBE_CRED_TIMEOUT" {
				got = append(got, variable.Value)
			}
		}
		if reason != nil || strings.Join(got, " ") != want || strings.Count(testbed.ReadFile(t, path), "# mine") != len(original.AuthInfos["u"].Exec.Env) {
			t.Errorf("%s: the limit is %q, want %q; %v\n%s", line, got, want, reason, testbed.ReadFile(t, path))
		}
		if ok(o.Undo(t.Context(), path)); !reflect.DeepEqual(asKubectl(t, path), original) {
			t.Errorf("%s was not undone:\n%s", line, testbed.ReadFile(t, path))
		}
	}
}

func TestAUserWhoWouldLoseASettingIsLeftAlone(t *testing.T) {
	t.Setenv("DEFAULT_ROLE", "arn:aws:iam::111122223333:role/r")
	for line, want := range map[string]string{
		"KUBECACHEDIR=/second " + kubelogin:                                        "--login-hint",
		awsCLI + "--no-verify":                                                     "--ca-bundle",
		awsCLI + "--no-sign-request":                                               "always signs",
		awsCLI + "--role file://role.txt":                                          "read from a file",
		"AWS_DATA_PATH=/models " + awsCLI:                                          "AWS_DATA_PATH",
		authenticator:                                                              "DEFAULT_ROLE",
		"AWS_ACCESS_KEY=a AWS_SECRET_KEY=b " + authenticator + "-r r":              "rename",
		"AWS_PROFILE= " + authenticator + "-r r":                                   "is empty",
		"AWS_PROFILE=a AWS_WEB_IDENTITY_TOKEN_FILE=/t " + authenticator + "-r r":   "keep one",
		"CLOUDSDK_PROXY_ADDRESS=proxy " + googlePlugin:                             "CLOUDSDK_PROXY_ADDRESS",
		"CLOUDSDK_AUTH_ACCESS_TOKEN=t " + googlePlugin + "--account=a@example.com": "keep one",
	} {
		if reason := succeeding(t)(options(t).File(t.Context(), userRunning(t, line))).Users[0].LeftBecause; reason == nil || !strings.Contains(reason.Error(), want) {
			t.Errorf("%s was left because %v, want %s", line, reason, want)
		}
	}
}

func TestAUserThatOnlyAnEarlierReleaseAdoptsIsUndone(t *testing.T) {
	path := userRunning(t, awsCLI+"--no-verify-ssl")
	original := testbed.WriteFile(t, path+".before-kube-cred", testbed.ReadFile(t, path))
	testbed.WriteFile(t, path, strings.Replace(testbed.ReadFile(t, path), "command: aws", "command: kube-cred", 1))
	if succeeding(t)(options(t).Undo(t.Context(), path)); !reflect.DeepEqual(asKubectl(t, path), asKubectl(t, original)) {
		t.Errorf("it was not undone:\n%s", testbed.ReadFile(t, path))
	}
}
