package aks

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/sources"
)

// kubeloginFlags are those of `kubelogin get-token` that the source can honour.
func kubeloginFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for spelling := range strings.FieldsSeq(`login:l server-id: environment:e tenant-id:t client-id: subscription:s client-secret: client-certificate:
		client-certificate-password: federated-token-file: identity-resource-id: authority-host: redirect-url: login-hint: timeout: v:v`) {
		name, short, _ := strings.Cut(spelling, ":")
		flags.StringP(name, short, "", "")
	}
	for _, name := range []string{"use-azurerm-env-vars", "disable-environment-override", "disable-instance-discovery"} {
		flags.Bool(name, false, "")
	}
	flags.SortFlags = false
	return flags
}

func isSecretFlag(name string) bool {
	return name == "client-secret" || name == "client-certificate-password"
}

func isIgnoredFlag(name string) bool { return name == "timeout" || name == "v" }

func convert(user sources.KubeconfigUser) (*sources.Conversion, error) {
	// The OpenID Connect plugin of the same name has no --server-id.
	if user.Program != "kubelogin" || !slices.ContainsFunc(user.Args, func(arg string) bool { return strings.HasPrefix(arg, "--server-id") }) {
		return nil, nil
	}
	flags := kubeloginFlags()
	if err := sources.ParseOthers(flags, user.Args, "get-token"); err != nil {
		return nil, err
	}
	method := cmp.Or(flags.Lookup("login").Value.String(), loginDevice)
	if effective := cmp.Or(user.Env["AAD_LOGIN_METHOD"], method); !slices.Contains(logins(), method) || !slices.Contains(logins(), effective) {
		return nil, errors.New("its login is none of " + strings.Join(logins(), ", "))
	}
	conversion := &sources.Conversion{Args: []string{"aks", "--login=" + method}}
	if method == loginDevice || method == loginBrowser {
		conversion.Note = "it needs one new sign-in"
	}
	flags.Visit(func(flag *pflag.Flag) {
		switch value := flag.Value.String(); {
		case flag.Name == "login" || isIgnoredFlag(flag.Name) || value == "":
		case isSecretFlag(flag.Name):
			conversion.Secrets = append(conversion.Secrets, sources.MovedSecret{Flag: flag.Name + "-file", Value: value})
		default:
			conversion.Args = append(conversion.Args, "--"+flag.Name+"="+value)
		}
	})
	return conversion, nil
}
