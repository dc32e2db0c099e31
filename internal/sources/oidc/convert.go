package oidc

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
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
		return fromPlugin(args)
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
	files, inline = slices.DeleteFunc(files, empty), slices.DeleteFunc(inline, empty)
	if len(files)+len(inline) > 1 {
		return errors.New("it names several CAs, and --issuer-ca takes one file")
	}
	c.add("issuer-ca", files...)
	for _, encoded := range inline {
		ca, ok := kube.CA(encoded)
		if !ok {
			return errors.New("its provider's CA is not a certificate")
		}
		c.Secrets = append(c.Secrets, sources.MovedSecret{Flag: "issuer-ca", Value: ca})
	}
	return nil
}

// fromPlugin names the scopes even where there is only openid, since more of
// them can change the user whom the cluster sees.
func fromPlugin(args []string) (*sources.Conversion, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	issuer, id, secret := flags.String("oidc-issuer-url", "", ""), flags.String("oidc-client-id", "", ""), flags.String("oidc-client-secret", "", "")
	scopes, parameters := flags.StringSlice("oidc-extra-scope", nil, ""), flags.StringToString("oidc-auth-request-extra-params", nil, "")
	caFiles, caData := flags.StringArray("certificate-authority", nil, ""), flags.StringArray("certificate-authority-data", nil, "")
	redirectURL, listen := flags.String("oidc-redirect-url", "", ""), flags.StringSlice("listen-address", nil, "")
	redirectHost := flags.String("oidc-redirect-url-hostname", "localhost", "")
	grantType, pkce := flags.String("grant-type", "auto", ""), flags.String("oidc-pkce-method", "auto", "")
	accessToken, cacheDir, storage := flags.Bool("oidc-use-access-token", false, ""), flags.String("token-cache-dir", "", ""), flags.String("token-cache-storage", "", "")
	skipBrowser, browserCommand := flags.Bool("skip-open-browser", false, ""), flags.String("browser-command", "", "")
	unverified := flags.Bool("insecure-skip-tls-verify", false, "")
	addIgnoredFlags(flags)
	if err := sources.ParseOthers(flags, args, "get-token"); err != nil {
		return nil, err
	}
	grant, known := map[string]string{"auto": "", "authcode": "", "device-code": grantDevice, "client-credentials": grantClient}[*grantType]
	switch {
	case !known:
		return nil, errors.New("its --grant-type is none of authcode, device-code and client-credentials")
	case *pkce == "no":
		return nil, errors.New("it turns off PKCE, which kube-cred always uses")
	case *storage == "none":
		return nil, errors.New("it asks that no token be cached")
	case *unverified:
		return nil, errors.New("it does not verify its provider's certificate: give it --certificate-authority instead")
	case *browserCommand != "" && !*skipBrowser:
		return nil, errors.New("it has --browser-command: set BROWSER in its env instead")
	}
	if slices.Equal(*listen, []string{"127.0.0.1:8000", "127.0.0.1:18000"}) { // the default of both tools
		*listen = nil
	}
	if len(*listen) > 0 || *redirectHost != "localhost" {
		_, port, _ := net.SplitHostPort(append(*listen, "127.0.0.1:8000")[0])
		*redirectURL = cmp.Or(*redirectURL, "http://"+net.JoinHostPort(*redirectHost, port))
		if address, err := url.Parse(*redirectURL); err != nil || address.Port() != port {
			return nil, errors.New("it listens at another port than its redirect URL names")
		}
	}
	var c converted
	c.addClient(*issuer, *id, *secret)
	c.add("scopes", strings.Join(append([]string{"openid"}, *scopes...), ","))
	c.add("grant", grant)
	c.add("redirect-url", *redirectURL)
	c.add("session", *cacheDir) // which is how its users keep two accounts apart
	for _, name := range slices.Sorted(maps.Keys(*parameters)) {
		if sources.NamedLikeSecret(name) {
			return nil, errors.New("one of its extra parameters may be a secret, which would be an argument")
		}
		c.add("auth-param", name+"="+(*parameters)[name])
	}
	if *accessToken {
		c.Args = append(c.Args, "--access-token")
	}
	if *skipBrowser {
		c.Args = append(c.Args, "--skip-open-browser")
	}
	if grant != grantClient {
		c.Note = "it needs one new login"
	}
	if grant == "" && len(*listen) > 1 {
		c.Note += ", for which only its first --listen-address is tried"
	}
	return &c.Conversion, c.addCA(*caFiles, *caData)
}

// addIgnoredFlags adds those of the plugin that have no bearing on the token.
func addIgnoredFlags(flags *pflag.FlagSet) {
	for name := range strings.FieldsSeq("oidc-use-pkce logtostderr alsologtostderr add_dir_header one_output skip_headers skip_log_headers") {
		flags.Bool(name, false, "")
	}
	for name := range strings.FieldsSeq("authentication-timeout-sec open-url-after-authentication log_dir log_file log_file_max_size log_backtrace_at stderrthreshold vmodule") {
		flags.String(name, "", "")
	}
	flags.StringP("v", "v", "", "")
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
