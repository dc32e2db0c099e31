package eks

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/sources"
)

func convert(user sources.KubeconfigUser) (*sources.Conversion, error) {
	switch {
	case user.Program == "aws" && slices.Contains(user.Args, "eks") && slices.Contains(user.Args, "get-token"):
		return fromCLI(user), nil
	case user.Program == "aws-iam-authenticator":
		return fromAuthenticator(user)
	}
	return nil, nil
}

// The tools name a session after the time: the CLI in seconds, and the
// authenticator's libraries in nanoseconds.
const (
	cliSession           = `botocore-session-\d{10}`
	authenticatorSession = `(?:aws-go-sdk-)?[12]\d{18}`
)

func sessionNames(generated string) sources.SessionNames {
	return sources.SessionNames{Generated: generated, Ours: cliSession + "|" + defaultSessionName}
}

// fromCLI keeps the arguments, which kube-cred takes as they are.
func fromCLI(user sources.KubeconfigUser) *sources.Conversion {
	conversion := &sources.Conversion{Args: user.Args, Sessions: sessionNames(cliSession)}
	s, flags := new(source), pflag.NewFlagSet("", pflag.ContinueOnError)
	s.Flags(flags)
	flags.SetOutput(io.Discard)
	args, err := s.Translate(user.Args, flags)
	if err != nil || flags.Parse(args) != nil { // the caller's check says why
		return conversion
	}
	given := map[string]string{}
	flags.Visit(func(flag *pflag.Flag) { given[flag.Name] = flag.Value.String() })
	conversion.Timeout, conversion.Loses = CLITimeout(given), LostFromCLI(given, user.Env)
	return conversion
}

// LostFromCLI names a flag or variable of the AWS CLI that matters, and that kube-cred would pass over.
func LostFromCLI(flags, env map[string]string) error {
	for _, name := range []string{"cluster-name", "cluster-id", "role-arn"} {
		if strings.HasPrefix(flags[name], "file://") || strings.HasPrefix(flags[name], "fileb://") {
			return errors.New("its --" + name + " is read from a file")
		}
	}
	has := func(name string) bool { _, given := flags[name]; return given }
	switch {
	case has("no-verify-ssl"):
		return errors.New("it has --no-verify-ssl, and kube-cred always verifies AWS's certificate: give it --ca-bundle instead")
	case has("no-sign-request"):
		return errors.New("it has --no-sign-request, and kube-cred always signs")
	case env["AWS_DATA_PATH"] != "":
		return errors.New("its AWS_DATA_PATH may define endpoints of its own")
	}
	return nil
}

// CLITimeoutFlags are the AWS CLI's, in seconds, for each request.
var CLITimeoutFlags = []string{"cli-connect-timeout", "cli-read-timeout"}

// CLITimeout is zero if kube-cred's own limit leaves room for what the flags allow.
func CLITimeout(flags map[string]string) (total time.Duration) {
	const ours, unlimited = 30 * time.Second, time.Hour
	for _, name := range CLITimeoutFlags {
		seconds, err := strconv.ParseUint(flags[name], 10, 31)
		if total += time.Duration(seconds) * time.Second; err == nil && seconds == 0 {
			return unlimited
		}
	}
	if total <= ours {
		return 0
	}
	return total
}

// LostFromAuthenticator names variables by which its library picks another identity than the AWS CLI.
func LostFromAuthenticator(env map[string]string) error {
	profile, named := env["AWS_PROFILE"]
	switch {
	case env["AWS_ACCESS_KEY"] != "" && env["AWS_ACCESS_KEY_ID"] == "", env["AWS_SECRET_KEY"] != "" && env["AWS_SECRET_ACCESS_KEY"] == "":
		return errors.New("its keys are in AWS_ACCESS_KEY or AWS_SECRET_KEY: rename those to AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case named && profile == "":
		return errors.New("its AWS_PROFILE is empty, which kube-cred refuses: name a profile")
	case named && env["AWS_WEB_IDENTITY_TOKEN_FILE"] != "":
		return errors.New("it has both AWS_PROFILE and AWS_WEB_IDENTITY_TOKEN_FILE, of which kube-cred may take the other: keep one")
	}
	return nil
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
	conversion := &sources.Conversion{Args: args, Loses: LostFromAuthenticator(user.Env), Sessions: sessionNames(authenticatorSession)}
	if *role == "" && user.Getenv("DEFAULT_ROLE") != user.Env["DEFAULT_ROLE"] {
		conversion.Loses = errors.New("its role comes from this shell's DEFAULT_ROLE, which kube-cred does not read: give it --role")
	}
	return conversion, nil
}
