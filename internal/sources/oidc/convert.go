package oidc

import (
	"errors"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
)

func convert(user sources.KubeconfigUser) (*sources.Conversion, error) {
	args := user.Args
	if user.Program == "kubectl" && len(args) > 0 && args[0] == "oidc-login" {
		args = args[1:]
	} else if user.Program != "kubelogin" && user.Program != "kubectl-oidc_login" {
		args = nil
	}
	switch {
	case user.Provider == "oidc":
		return fromProvider(user.ProviderConfig)
	// Azure's plugin has the same name.
	case slices.Contains(args, "get-token") && slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--oidc-issuer-url") }):
		return fromPlugin(args, user.Env)
	}
	return nil, nil
}

// converted gathers a call of the source.
type converted struct{ sources.Conversion }

func (c *converted) add(flag string, values ...string) {
	for _, value := range values {
		if value != "" {
			c.Args = append(c.Args, "--"+flag+"="+value)
		}
	}
}

func (c *converted) addClient(issuer, id, secret string) {
	c.Args = []string{"oidc"}
	c.add("issuer", issuer)
	c.add("client-id", id)
	if secret != "" {
		c.Secrets = append(c.Secrets, sources.MovedSecret{Flag: "client-secret-file", Value: secret})
	}
}

func (c *converted) addCA(files, inline []string) error {
	empty := func(value string) bool { return value == "" }
	files, inline = slices.DeleteFunc(slices.Clone(files), empty), slices.DeleteFunc(slices.Clone(inline), empty)
	if len(files) > 0 && len(files)+len(inline) > 1 {
		return errors.New("it names several CAs, and --issuer-ca takes one file: join them in one")
	}
	c.add("issuer-ca", files...)
	for i, encoded := range inline {
		var ok bool
		if inline[i], ok = pemtext.CA(encoded); !ok {
			return errors.New("its provider's CA is not a certificate")
		}
	}
	if len(inline) > 0 {
		c.Secrets = append(c.Secrets, sources.MovedSecret{Flag: "issuer-ca", Value: strings.Join(inline, "\n")})
	}
	return nil
}

// fromProvider takes a user of kubectl's own OIDC support, which only renewed
// the tokens that another tool had obtained.
func fromProvider(config map[string]string) (*sources.Conversion, error) {
	if config["idp-issuer-url"] == "" || config["client-id"] == "" {
		return nil, errors.New("it lacks idp-issuer-url or client-id")
	}
	var c converted
	c.addClient(config["idp-issuer-url"], config["client-id"], config["client-secret"])
	if extra := config["extra-scopes"]; extra != "" {
		c.add("scopes", "openid,"+extra)
	}
	c.Note = "it needs one new login, for which the client must allow the redirect to http://localhost:8000; add --scopes if your groups need one"
	return &c.Conversion, c.addCA([]string{config["idp-certificate-authority"]}, []string{config["idp-certificate-authority-data"]})
}
