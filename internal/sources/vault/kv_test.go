package vault_test

import (
	"encoding/base64"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestKV(t *testing.T) {
	v, _ := startVault(t, testbed.VaultOptions{})
	v.Mount(t, "old", "kv")
	v.Mount(t, "teams/a", "kv-v2")
	ca := testbed.NewCA(t)
	endpoint := kube.Endpoint{Server: "https://cluster.example.com:6443", CA: ca.PEM}
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	root := func(t *testing.T) shell {
		t.Helper()
		return newShell(t, "VAULT_ADDR="+v.Addr, "VAULT_TOKEN="+v.RootToken)
	}
	stored := func(t *testing.T, secret fields, flags string) target {
		t.Helper()
		v.PutKV(t, "case", secret)
		return root(t).target("vault-kv --path secret/case " + flags)
	}

	t.Run("any mount, with read on the one secret", func(t *testing.T) {
		secret := fields{"token": storedToken, "host": endpoint.Server, "ca_cert": ca.PEM, "ttl": "1m"}
		for path, apiPath := range map[string]string{
			"old/data/prod": "old/data/prod", "/teams/a/x/prod/": "teams/a/data/x/prod",
			"secret/data/prod": "secret/data/data/prod", "secret/a b?c#d%2F": "secret/data/a b?c#d%2F",
		} {
			body := fields{"data": secret}
			if path == apiPath {
				body = secret
			}
			v.Write(t, apiPath, body)
			token := v.Write(t, "auth/token/create", fields{"policies": []string{v.Policy(t, "read", apiPath)}, "no_default_policy": true}).Auth.ClientToken
			got := root(t).with("VAULT_TOKEN="+token).target("vault-kv --path", path).mustGet()
			if !reflect.DeepEqual(got, kube.Credential{Token: storedToken, Stored: true, Endpoint: endpoint, References: got.References}) {
				t.Errorf("%s: endpoint %v, expiry %v, stored %t", path, got.Endpoint, got.Expires, got.Stored)
			}
		}
	})

	t.Run("values as people store them", func(t *testing.T) {
		for _, text := range []string{
			strings.TrimSpace(ca.PEM), strings.ReplaceAll(ca.PEM, "\n", "\r\n"), encode(ca.PEM),
			encode(ca.PEM)[:76] + "\n" + encode(ca.PEM)[76:] + "\n", ca.PEM + ca.Issue(t, "stray").Key,
		} {
			got := stored(t, fields{"T": "\ufeff" + storedToken + "\r\n", "H": " cluster.example.com:6443\n", "C": text}, "--token-field T --server-field H --ca-field C").mustGet()
			if got.Token != storedToken || got.Endpoint != endpoint || got.EndpointProblem != nil {
				t.Errorf("endpoint %v, problem %v", got.Endpoint.Server, got.EndpointProblem)
			}
		}
	})

	t.Run("a bad endpoint spoils only the endpoint", func(t *testing.T) {
		for _, row := range []struct {
			secret        fields
			flags, phrase string
			code          fault.Code
		}{
			{fields{"HOST": endpoint.Server}, "", `--server-field to one of its fields: ["HOST" "token"]`, fault.NotFound},
			{fields{"host": endpoint.Server}, "--ca-field CA", `no field "CA"`, fault.NotFound},
			{fields{"host": endpoint.Server, "ca_cert": "not PEM"}, "", "PEM", fault.Usage},
			{fields{}, "--server-field token", "not an address", fault.Usage},
		} {
			row.secret["token"] = storedToken
			got := stored(t, row.secret, row.flags).mustGet()
			if got.Token != storedToken || got.EndpointProblem == nil {
				t.Fatalf("%s: want the token and a problem", row.phrase)
			}
			wantHidden(t, wantFault(t, got.EndpointProblem, row.code, row.phrase), storedToken)
		}
		if got := stored(t, fields{"token": storedToken, "host": endpoint.Server}, "").mustGet(); got.EndpointProblem != nil {
			t.Errorf("a cluster with a public CA: %v", got.EndpointProblem)
		}
	})

	t.Run("no error is not the same as found", func(t *testing.T) {
		stored(t, fields{"Token": "SECRET"}, "").fails(fault.NotFound, `no field "token"`, `"Token"`)
		stored(t, fields{"token": " "}, "").fails(fault.NotFound, "is empty")
		for _, value := range []any{7, nil, fields{"a": "SECRET"}, "SECRET\nSECRET"} {
			wantHidden(t, stored(t, fields{"token": value}, "").fails(fault.Usage, `"token" of secret/case is not`), "SECRET")
		}
		tg := stored(t, fields{"token": storedToken}, "")
		_, err := v.Client.Logical().Delete("secret/data/case")
		noError(t, err)
		tg.fails(fault.NotFound, "deleted")
		root(t).target("vault-kv --path v1/secret/data/case").fails(fault.NotFound, "remove v1/")
		for path, phrase := range map[string]string{
			"secret/absent": "no secret at secret/absent", "old/absent": "no secret", "absent/prod": "no secret",
			"secret": "is a mount", "secret/data/absent": "no secret at secret/data/absent",
		} {
			root(t).target("vault-kv --path "+path).fails(fault.NotFound, phrase)
		}
	})

	t.Run("a certificate and its key", func(t *testing.T) {
		const flags = "--cert-field crt --key-field key"
		pair := ca.Issue(t, "deployer")
		got := stored(t, fields{"crt": encode(pair.Certificate), "key": strings.TrimSpace(pair.Key)}, flags).mustGet()
		if got.Certificate != pair.Certificate || got.Key != pair.Key || got.Token != "" {
			t.Error("the pair is not the stored one")
		}
		stored(t, fields{"crt": pair.Certificate, "key": ca.Issue(t, "other").Key}, flags).fails(fault.Usage, "key of the certificate")
	})

	t.Run("a kubeconfig", func(t *testing.T) {
		const flags = "--kubeconfig-field config"
		document := testbed.Kubeconfig(endpoint.Server, ca.PEM, testbed.Credential{Token: storedToken})
		var object fields
		noError(t, yaml.Unmarshal([]byte(document), &object))
		for _, value := range []any{document, encode(document), object} {
			if got := stored(t, fields{"config": value}, flags).mustGet(); got.Token != storedToken || got.Endpoint != endpoint || !got.Stored {
				t.Errorf("a %T gives the wrong credential", value)
			}
		}
		instead := func(line string) fields {
			return fields{"config": strings.Replace(document, `token: "`+storedToken+`"`, line, 1)}
		}
		stored(t, instead("exec: {command: aws}"), flags).fails(fault.Refused, "secret/case", "exec")
		stored(t, instead("tokenFile: "+root(t).file("token", "local")), flags).fails(fault.Refused, "inline")
	})
}
