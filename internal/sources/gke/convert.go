package gke

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys"
)

func convert(user sources.KubeconfigUser) (*sources.Conversion, error) {
	switch {
	case user.Program == "gke-gcloud-auth-plugin":
		conversion := &sources.Conversion{Args: fromPlugin(user.Args)}
		if slices.Contains(conversion.Args, "--credentials") {
			conversion.Loses = LostFromGcloud(user.Env, slices.ContainsFunc(user.Args, func(arg string) bool {
				return strings.HasPrefix(arg, "--account") || strings.HasPrefix(arg, "--impersonate_service_account")
			}))
		}
		return conversion, nil
	case user.Provider == "gcp":
		return fromProvider(user.ProviderConfig)
	}
	return nil, nil
}

// fromPlugin pins what the official plugin does where kube-cred by itself would
// choose otherwise: it always follows gcloud, and with Application Default
// Credentials it ignores the flags that it passes to gcloud.
func fromPlugin(args []string) []string {
	const adc = "--use_application_default_credentials"
	if !slices.Contains(args, adc) && !slices.Contains(args, adc+"=true") {
		return slices.Concat([]string{"gke", "--credentials", "gcloud"}, args)
	}
	converted := []string{"gke"}
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		if name != "--impersonate_service_account" && name != "--account" {
			converted = append(converted, args[i])
		} else if !hasValue {
			i++
		}
	}
	return converted
}

// gcloud's variables that kube-cred honours, and those that have no bearing on a token.
var (
	honouredVariable = regexp.MustCompile(`^CLOUDSDK_(CONFIG|ACTIVE_CONFIG_NAME|CORE_(ACCOUNT|CUSTOM_CA_CERTS_FILE|UNIVERSE_DOMAIN|CHECK_GCE_METADATA)|` +
		`AUTH_(ACCESS_TOKEN|ACCESS_TOKEN_FILE|CREDENTIAL_FILE_OVERRIDE|IMPERSONATE_SERVICE_ACCOUNT|TOKEN_HOST)|API_ENDPOINT_OVERRIDES_.*)$`)
	harmlessVariable = regexp.MustCompile(`^CLOUDSDK_(ROOT_DIR|(PYTHON|COMPUTE_|CONTAINER_|COMPONENT_MANAGER_|METRICS_).*|CORE_(PROJECT|VERBOSITY|(DISABLE|LOG)_.*))$`)
)

// LostFromGcloud names a variable of the exec block that would no longer have its effect.
// namesAccount says that a flag names one to use or to impersonate.
func LostFromGcloud(env map[string]string, namesAccount bool) error {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if strings.HasPrefix(name, "CLOUDSDK_") && env[name] != "" && !honouredVariable.MatchString(name) && !harmlessVariable.MatchString(name) {
			return fmt.Errorf("it sets %.60q for gcloud, which kube-cred does not read", name)
		}
	}
	if env["CLOUDSDK_AUTH_ACCESS_TOKEN"] != "" && (namesAccount || env["CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT"] != "") {
		return errors.New("beside CLOUDSDK_AUTH_ACCESS_TOKEN it names an account, which the plugin ignores and kube-cred would use: keep one")
	}
	return nil
}

// fromProvider follows kubectl before 1.26, which ran cmd-path if there was one,
// and else took Application Default Credentials.
func fromProvider(config map[string]string) (*sources.Conversion, error) {
	program, hasProgram := config["cmd-path"]
	if !hasProgram {
		if _, hasScopes := config["scopes"]; hasScopes {
			return nil, errors.New("it asks for scopes of its own, which can decide the Kubernetes user")
		}
		return &sources.Conversion{Args: []string{"gke", "--credentials", "adc"}}, nil
	}
	words := strings.Fields(program)
	if args, ok := config["cmd-args"]; ok {
		words = append([]string{program}, strings.Fields(args)...)
	}
	if len(words) == 0 || sys.ProgramName(words[0]) != "gcloud" {
		return nil, errors.New("its cmd-path is not this system's gcloud")
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	account, impersonate := flags.String("account", "", ""), flags.String("impersonate-service-account", "", "")
	for _, harmless := range []string{"format", "project", "verbosity", "min-expiry"} {
		flags.String(harmless, "", "")
	}
	flags.BoolP("quiet", "q", false, "")
	if flags.Parse(words[1:]) != nil || !slices.Equal(flags.Args(), []string{"config", "config-helper"}) {
		return nil, errors.New("its cmd-args may choose another identity than gcloud's own")
	}
	args := []string{"gke", "--credentials", "gcloud"}
	if *account != "" {
		args = append(args, "--account", *account)
	}
	if *impersonate != "" {
		args = append(args, "--impersonate_service_account", *impersonate)
	}
	return &sources.Conversion{Args: args}, nil
}
