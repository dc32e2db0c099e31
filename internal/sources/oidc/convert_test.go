package oidc

import (
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sources"
)

func pluginUser(flags string) sources.KubeconfigUser {
	return sources.KubeconfigUser{Program: "kubectl", Args: strings.Fields("oidc-login get-token --oidc-issuer-url=https://id.example.com --oidc-client-id=k " + flags)}
}

func TestThePluginsFlagsCarryOver(t *testing.T) {
	for flags, want := range map[string]string{
		"--skip-open-browser --browser-command=firefox":                    " --skip-open-browser",
		"--log_file=/dev/null -v1 --open-url-after-authentication=/done":   "",
		"--insecure-skip-tls-verify=false":                                 "",
		"--listen-address=127.0.0.1:8000 --listen-address=127.0.0.1:18000": "",
		"--listen-address=127.0.0.1:9000":                                  " --redirect-url=http://localhost:9000",
	} {
		got, err := convert(pluginUser(flags))
		if err != nil || strings.Join(got.Args, " ") != "oidc --issuer=https://id.example.com --client-id=k --scopes=openid"+want {
			t.Errorf("%s: %+v, %v", flags, got, err)
		}
	}
	if got, err := convert(pluginUser("--listen-address=127.0.0.1:9000,127.0.0.1:9001")); err != nil || !strings.Contains(got.Note, "only its first") {
		t.Errorf("two ports: %+v, %v", got, err)
	}
}

func TestAUserThatCannotBeServedIsToldWhy(t *testing.T) {
	for flags, want := range map[string]string{
		"--insecure-skip-tls-verify": "--certificate-authority", "--browser-command=firefox": "BROWSER",
		"--grant-type=password": "--grant-type", "--force-refresh": "force-refresh",
	} {
		if _, err := convert(pluginUser(flags)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", flags, err, want)
		}
	}
}
