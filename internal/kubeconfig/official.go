package kubeconfig

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// translate returns kube-cred's arguments for the same identity as an official
// tool's. For any other program it returns neither arguments nor an error.
func translate(program string, args []string, env []Variable) ([]string, error) {
	switch strings.TrimSuffix(program, ".exe") {
	case "aws":
		if slices.Contains(args, "eks") && slices.Contains(args, "get-token") {
			return args, nil
		}
	case "aws-iam-authenticator":
		return fromAuthenticator(args, env)
	case "gke-gcloud-auth-plugin":
		return fromGKEPlugin(args), nil
	}
	return nil, nil
}

func fromAuthenticator(args []string, env []Variable) ([]string, error) {
	variable := func(name string) string {
		if i := slices.IndexFunc(env, func(v Variable) bool { return v.Name == name }); i >= 0 {
			return env[i].Value
		}
		return ""
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	cluster, role := flags.StringP("cluster-id", "i", "", ""), flags.StringP("role", "r", "", "")
	externalID, session := flags.StringP("external-id", "e", "", ""), flags.StringP("session-name", "s", "", "")
	region, config := flags.String("region", "", ""), flags.StringP("config", "c", "", "")
	forward := flags.Bool("forward-session-name", false, "")
	flags.Bool("cache", false, "")
	flags.StringP("log-format", "l", "", "")
	flags.StringP("log-verbosity", "v", "", "")
	flags.String("feature-gates", "", "")
	switch err := flags.Parse(args); {
	case err != nil || !slices.Equal(flags.Args(), []string{"token"}):
		return nil, errors.New("its arguments are not those of `aws-iam-authenticator token`")
	case *forward:
		return nil, errors.New("kube-cred has no --forward-session-name, and the session's name can decide the Kubernetes user")
	case *config != "":
		return nil, errors.New("its cluster and role may come from the authenticator's --config file")
	}
	translated := []string{"eks", "--cluster-name", cmp.Or(*cluster, variable("KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID"))}
	add := func(flag, value string) {
		if value != "" {
			translated = append(translated, flag, value)
		}
	}
	add("--region", *region)
	if arn := cmp.Or(*role, variable("DEFAULT_ROLE")); arn != "" { // without a role it ignores the other two
		add("--role-arn", arn)
		add("--external-id", *externalID)
		add("--session-name", *session)
	}
	return translated, nil
}

// fromGKEPlugin pins what the official plugin does where kube-cred by itself
// would choose otherwise: it always follows gcloud, and with Application
// Default Credentials it ignores the flags that it passes to gcloud.
func fromGKEPlugin(args []string) []string {
	const adc = "--use_application_default_credentials"
	if !slices.Contains(args, adc) && !slices.Contains(args, adc+"=true") {
		return slices.Concat([]string{"gke", "--credentials", "gcloud"}, args)
	}
	translated := []string{"gke"}
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		if name != "--impersonate_service_account" && name != "--account" {
			translated = append(translated, args[i])
		} else if !hasValue {
			i++
		}
	}
	return translated
}
