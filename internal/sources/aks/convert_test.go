package aks

import (
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sources"
)

func pluginUser(flags string) sources.KubeconfigUser {
	return sources.KubeconfigUser{Program: "kubelogin", Args: strings.Fields("get-token --server-id s " + flags)}
}

func providerUser(mode string) sources.KubeconfigUser {
	return sources.KubeconfigUser{Provider: "azure", ProviderConfig: map[string]string{
		"apiserver-id": "s", "client-id": "c", "tenant-id": "t", "environment": "AzureChinaCloud", "config-mode": mode, "refresh-token": "hunter2",
	}}
}

func TestUsersAreConverted(t *testing.T) {
	for want, user := range map[string]sources.KubeconfigUser{
		"aks --login=azurecli --server-id=s": pluginUser("-l azurecli --token-cache-dir /cache"),
		"aks --login=msi --server-id=s":      pluginUser("-l msi --cache-dir /cache --legacy=false --pop-enabled=false"),
		"aks --login=devicecode --server-id=s --client-id=c --tenant-id=t --environment=AzureChinaCloud --disable-environment-override": providerUser("1"),
	} {
		if got, err := convert(user); err != nil || strings.Join(got.Args, " ") != want {
			t.Errorf("%+v, %v, want %s", got, err, want)
		}
	}
}

func TestAUserThatCannotBeServedIsToldWhy(t *testing.T) {
	for want, user := range map[string]sources.KubeconfigUser{
		"legacy tokens": pluginUser("--legacy"), "starts with spn": providerUser(""), "proof-of-possession": pluginUser("--pop-enabled"),
		"--login-hint": pluginUser("--cache-dir /second"), "lacks apiserver-id": {Provider: "azure"},
	} {
		got, err := convert(user)
		if err == nil {
			err = got.Loses
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}
