package aks

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/sources"
)

// KubeloginFlags are those of `kubelogin get-token` that the source can honour.
func KubeloginFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for spelling := range strings.FieldsSeq(`login:l server-id: environment:e tenant-id:t client-id: subscription:s client-secret: client-certificate:
		client-certificate-password: federated-token-file: identity-resource-id: authority-host: redirect-url: login-hint: timeout: v:v`) {
		name, short, _ := strings.Cut(spelling, ":")
		flags.StringP(name, short, "", "")
	}
	for _, name := range []string{"use-azurerm-env-vars", "disable-environment-override", "disable-instance-discovery", "logtostderr"} {
		flags.Bool(name, false, "")
	}
	flags.SortFlags = false
	return flags
}

// IsSecretFlag is true of those of kubelogin's flags whose value is a secret.
func IsSecretFlag(name string) bool {
	return name == "client-secret" || name == "client-certificate-password"
}

// IsIgnoredFlag is true of those that only shape the log.
func IsIgnoredFlag(name string) bool { return name == "v" || name == "logtostderr" }

const (
	// TimeoutVariable wins over kubelogin's --timeout.
	TimeoutVariable = "AZURE_CLI_TIMEOUT"
	// CacheVariable is the default of its --cache-dir.
	CacheVariable = "KUBECACHEDIR"
	// defaultTimeout is kubelogin's. It is longer than ours, which a slow az notices.
	defaultTimeout = time.Minute
)

const signInNote = "it needs one new login"

// Why a call of kubelogin has no equal.
var (
	errLegacy   = errors.New("it asks for legacy tokens, whose audience starts with spn")
	ErrLogin    = errors.New("its login is none of " + strings.Join(Logins(), ", "))
	ErrOwnCache = errors.New("its cache directory may keep a second account apart: give it --login-hint instead")
)

func convert(user sources.KubeconfigUser) (*sources.Conversion, error) {
	if user.Provider == "azure" {
		return fromProvider(user.ProviderConfig)
	}
	// The OpenID Connect plugin of the same name has no --server-id.
	if user.Program != "kubelogin" || !slices.ContainsFunc(user.Args, func(arg string) bool { return strings.HasPrefix(arg, "--server-id") }) {
		return nil, nil
	}
	flags := KubeloginFlags()
	others := pflag.NewFlagSet("", pflag.ContinueOnError)
	legacy, possession := others.Bool("legacy", false, ""), others.Bool("pop-enabled", false, "")
	cacheDir := others.String("cache-dir", "", "")
	others.StringVar(cacheDir, "token-cache-dir", "", "")
	flags.AddFlagSet(others)
	if err := sources.ParseOthers(flags, user.Args, "get-token"); err != nil {
		return nil, err
	}
	method := cmp.Or(flags.Lookup("login").Value.String(), loginDevice)
	if flags.Lookup("disable-environment-override").Value.String() == "true" {
		user.Env, user.Shell = map[string]string{CacheVariable: user.Env[CacheVariable]}, nil
	}
	effective := cmp.Or(user.Getenv("AAD_LOGIN_METHOD"), method)
	byPerson := effective == loginDevice || effective == loginBrowser
	conversion := &sources.Conversion{Args: []string{"aks", "--login=" + method}}
	if effective == loginCLI {
		conversion.Timeout = defaultTimeout
	}
	for _, given := range []string{flags.Lookup("timeout").Value.String(), user.Getenv(TimeoutVariable)} {
		if timeout, err := time.ParseDuration(given); err == nil && timeout > 0 {
			conversion.Timeout = timeout
		}
	}
	switch {
	case !slices.Contains(Logins(), method) || !slices.Contains(Logins(), effective):
		conversion.Loses = ErrLogin
	case *legacy:
		conversion.Loses = errLegacy
	case *possession:
		conversion.Loses = errors.New("it asks for proof-of-possession tokens")
	case *cacheDir+user.Env[CacheVariable] != "" && byPerson:
		conversion.Loses = ErrOwnCache
	}
	if byPerson {
		conversion.Note = signInNote
	}
	flags.Visit(func(flag *pflag.Flag) {
		switch value := flag.Value.String(); {
		case flag.Name == "login" || flag.Name == "timeout" || IsIgnoredFlag(flag.Name) || others.Lookup(flag.Name) != nil || value == "":
		case IsSecretFlag(flag.Name):
			conversion.Secrets = append(conversion.Secrets, sources.MovedSecret{Flag: flag.Name + "-file", Value: value})
		default:
			conversion.Args = append(conversion.Args, "--"+flag.Name+"="+value)
		}
	})
	return conversion, nil
}

// fromProvider takes a user of kubectl's own Azure support, which logged in with a device code.
func fromProvider(config map[string]string) (*sources.Conversion, error) {
	switch {
	case config["apiserver-id"] == "" || config["client-id"] == "" || config["tenant-id"] == "":
		return nil, errors.New("it lacks apiserver-id, client-id or tenant-id")
	case config["config-mode"] != "1":
		return nil, errLegacy
	}
	args := []string{"aks", "--login=" + loginDevice, "--server-id=" + config["apiserver-id"], "--client-id=" + config["client-id"], "--tenant-id=" + config["tenant-id"]}
	if environment := config["environment"]; environment != "" {
		args = append(args, "--environment="+environment)
	}
	// That support read no variables, so a leftover AZURE_CLIENT_ID must not count now.
	return &sources.Conversion{Args: append(args, "--disable-environment-override"), Note: signInNote}, nil
}
