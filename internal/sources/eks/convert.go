package eks

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/sources"
)

func convert(user sources.KubeconfigUser) (*sources.Conversion, error) {
	switch {
	case user.Program == "aws" && slices.Contains(user.Args, "eks") && slices.Contains(user.Args, "get-token"):
		return &sources.Conversion{Args: user.Args}, nil
	case user.Program == "aws-iam-authenticator":
		return fromAuthenticator(user)
	}
	return nil, nil
}

func fromAuthenticator(user sources.KubeconfigUser) (*sources.Conversion, error) {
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
	switch err := flags.Parse(user.Args); {
	case err != nil || !slices.Equal(flags.Args(), []string{"token"}):
		return nil, errors.New("its arguments are not those of `aws-iam-authenticator token`")
	case *forward:
		return nil, errors.New("kube-cred has no --forward-session-name, and the session's name can decide the Kubernetes user")
	case *config != "":
		return nil, errors.New("its cluster and role may come from the authenticator's --config file")
	}
	args := []string{"eks", "--cluster-name", cmp.Or(*cluster, user.Env["KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID"])}
	add := func(flag, value string) {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	add("--region", *region)
	if arn := cmp.Or(*role, user.Env["DEFAULT_ROLE"]); arn != "" { // without a role it ignores the other two
		add("--role-arn", arn)
		add("--external-id", *externalID)
		add("--session-name", *session)
	}
	return &sources.Conversion{Args: args}, nil
}
