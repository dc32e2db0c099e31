package oidc

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/browser"
)

// usualWait is how long `kube-cred login` waits for a person.
const usualWait = 10 * time.Minute

// pluginFlags are those of `kubectl oidc-login get-token`.
type pluginFlags struct {
	issuer, id, secret, grantType, pkce, username, password string
	redirectURL, redirectHost, browserCommand, serverCert   string
	cacheDir, storage                                       string
	scopes, listen, caFiles, caData                         []string
	parameters, headers                                     map[string]string
	accessToken, skipBrowser, usePKCE, forceRefresh         bool
	unverified, renegotiateOnce, renegotiateFreely          bool
	waitSeconds                                             int
}

func (o *pluginFlags) parse(args []string) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for name, value := range map[string]*string{
		"oidc-issuer-url": &o.issuer, "oidc-client-id": &o.id, "oidc-client-secret": &o.secret, "username": &o.username, "password": &o.password,
		"oidc-redirect-url": &o.redirectURL, "browser-command": &o.browserCommand, "local-server-cert": &o.serverCert, "token-cache-dir": &o.cacheDir,
	} {
		flags.StringVar(value, name, "", "")
	}
	for name, value := range map[string]*bool{
		"oidc-use-access-token": &o.accessToken, "skip-open-browser": &o.skipBrowser, "oidc-use-pkce": &o.usePKCE, "force-refresh": &o.forceRefresh,
		"insecure-skip-tls-verify": &o.unverified, "tls-renegotiation-once": &o.renegotiateOnce, "tls-renegotiation-freely": &o.renegotiateFreely,
	} {
		flags.BoolVar(value, name, false, "")
	}
	flags.StringVar(&o.grantType, "grant-type", "auto", "")
	flags.StringVar(&o.pkce, "oidc-pkce-method", "auto", "")
	flags.StringVar(&o.storage, "token-cache-storage", "disk", "")
	flags.StringVar(&o.redirectHost, "oidc-redirect-url-hostname", "localhost", "")
	flags.StringSliceVar(&o.scopes, "oidc-extra-scope", nil, "")
	flags.StringSliceVar(&o.listen, "listen-address", usualListenAddresses(), "")
	flags.StringArrayVar(&o.caFiles, "certificate-authority", nil, "")
	flags.StringArrayVar(&o.caData, "certificate-authority-data", nil, "")
	flags.StringToStringVar(&o.parameters, "oidc-auth-request-extra-params", nil, "")
	flags.StringToStringVar(&o.headers, "oidc-request-header", nil, "")
	flags.IntVar(&o.waitSeconds, "authentication-timeout-sec", 0, "")
	addHarmlessFlags(flags)
	return sources.ParseOthers(flags, args, "get-token")
}

func usualListenAddresses() []string { return []string{"127.0.0.1:8000", "127.0.0.1:18000"} }

// addHarmlessFlags adds those for logging and for the page after a login, and the
// key of a certificate, which does nothing alone.
func addHarmlessFlags(flags *pflag.FlagSet) {
	for name := range strings.FieldsSeq("logtostderr alsologtostderr add_dir_header one_output skip_headers skip_log_headers legacy_stderr_threshold_behavior") {
		flags.Bool(name, false, "")
	}
	for name := range strings.FieldsSeq("open-url-after-authentication local-server-key log_dir log_file log_file_max_size log_backtrace_at stderrthreshold alsologtostderrthreshold vmodule") {
		flags.String(name, "", "")
	}
	flags.StringP("v", "v", "", "")
}

// grant is "" for the browser.
func (o *pluginFlags) grant() (grant string, known bool) {
	if o.grantType == "auto" && o.username != "" {
		return grantPassword, true
	}
	grant, known = map[string]string{
		"auto": "", "authcode": "", "authcode-keyboard": grantKeyboard, "password": grantPassword, "device-code": grantDevice, "client-credentials": grantClient,
	}[o.grantType]
	return grant, known
}

// obstacle returns why the user is to be left alone, or "".
func (o *pluginFlags) obstacle() string {
	switch grant, known := o.grant(); {
	case !known:
		return "its --grant-type is not one that kube-cred knows"
	case o.password != "":
		return "it has --password, and kube-cred keeps no password: remove that, to be asked at each login"
	case grant == grantKeyboard && o.redirectURL == "":
		return "it has no --oidc-redirect-url, whose default differs between the plugin's releases: add the one that the client allows"
	case !slices.Contains([]string{"auto", "no", "S256"}, o.pkce):
		return "its --oidc-pkce-method is not one that kube-cred knows"
	case o.storage != "disk" && o.storage != "keyring":
		return "its --token-cache-storage asks that no token be cached"
	case o.forceRefresh:
		return "its --force-refresh asks for a new token on each call"
	case o.unverified:
		return "it does not verify its provider's certificate: give it --certificate-authority instead"
	case o.renegotiateOnce || o.renegotiateFreely:
		return "it has a --tls-renegotiation flag, and kube-cred does not renegotiate"
	case o.serverCert != "":
		return "it has --local-server-cert, and kube-cred takes the redirect over plain HTTP only"
	case o.browserCommand != "" && !o.skipBrowser:
		return "it has --browser-command: set BROWSER in its env instead"
	case slices.ContainsFunc(slices.Collect(maps.Keys(o.parameters)), sources.NamedLikeSecret):
		return "one of its extra parameters may be a secret, which would be an argument"
	case slices.ContainsFunc(pairs(o.headers), isNoHeader):
		return "one of its --oidc-request-header values may be a secret, which would be an argument"
	}
	return ""
}

func pairs(values map[string]string) (sorted []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		sorted = append(sorted, name+"="+values[name])
	}
	return sorted
}

// firstRedirect is the URL for the first listen address, or "" for the usual ones.
func (o *pluginFlags) firstRedirect() string {
	if o.redirectURL != "" || len(o.listen) == 0 || o.redirectHost == "localhost" && slices.Equal(o.listen, usualListenAddresses()) {
		return o.redirectURL
	}
	_, port, _ := net.SplitHostPort(o.listen[0])
	return "http://" + net.JoinHostPort(o.redirectHost, port)
}

// redirect names listen addresses only where the URL alone would not lead to them.
func (o *pluginFlags) redirect() (address string, listen []string) {
	address = o.firstRedirect()
	parsed, err := url.Parse(address)
	switch isOwn := err == nil && browser.CheckRedirect(address) == nil; {
	case address == "":
		return "", nil
	case o.redirectURL == "" && (len(o.listen) > 1 || !isOwn): // its port is that of the address that is free
		return "http://" + net.JoinHostPort(o.redirectHost, "0"), o.listen
	case isOwn && slices.ContainsFunc(o.listen, func(at string) bool { return at == "127.0.0.1:"+parsed.Port() || at == parsed.Host }):
		return address, nil
	}
	return address, o.listen
}

func fromPlugin(args []string, env map[string]string) (*sources.Conversion, error) {
	var o pluginFlags
	if err := o.parse(args); err != nil {
		return nil, err
	} else if reason := o.obstacle(); reason != "" {
		return nil, errors.New(reason)
	}
	grant, _ := o.grant()
	former := o.convert(grant, o.firstRedirect(), o.cacheDir, o.parameters)

	redirect, listen, parameters := o.firstRedirect(), []string(nil), o.parameters
	switch grant {
	case "":
		redirect, listen = o.redirect()
	case grantDevice, grantPassword:
		parameters = nil // the plugin does not send them, and they may change the token
	}
	if dir := env["KUBECACHEDIR"]; dir != "" {
		o.cacheDir = cmp.Or(o.cacheDir, path.Join(dir, "oidc-login")) // only a label, and the same on every system
	}
	c := o.convert(grant, redirect, o.cacheDir, parameters)
	c.add("listen-address", listen...)
	c.add("issuer-header", pairs(o.headers)...)
	if grant == grantPassword {
		c.add("username", o.username)
	}
	if wait := time.Duration(o.waitSeconds) * time.Second; wait > usualWait {
		c.add("login-timeout", wait.String())
	}
	if o.pkce == "no" && !o.usePKCE {
		c.Args = append(c.Args, "--no-pkce")
	}
	if grant != grantClient {
		c.Note = "it needs one new login"
	}
	err := cmp.Or(c.addCA(o.caFiles, o.caData), former.addCA(o.caFiles, o.caData))
	c.FormerArgs = former.Args
	return &c.Conversion, err
}

// convert names the scopes even where there is only openid, since more of them
// can change the user whom the cluster sees.
func (o *pluginFlags) convert(grant, redirect, cacheDir string, parameters map[string]string) (c converted) {
	c.addClient(o.issuer, o.id, o.secret)
	c.add("scopes", strings.Join(append([]string{"openid"}, o.scopes...), ","))
	c.add("grant", grant)
	c.add("redirect-url", redirect)
	c.add("session", cacheDir) // which is how its users keep two accounts apart
	c.add("auth-param", pairs(parameters)...)
	if o.accessToken {
		c.Args = append(c.Args, "--access-token")
	}
	if o.skipBrowser {
		c.Args = append(c.Args, "--skip-open-browser")
	}
	return c
}
