package aws

import (
	"cmp"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/eks"
	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

func fromProgram(program tfconfig.Program) (*tfconfig.Call, error) {
	read := fromCLIBlock
	if program.Name != "aws" {
		read = fromAuthenticatorBlock
	}
	call, err := read(program)
	if err != nil {
		return nil, err
	}
	call.Words = tfconfig.NewCall("eks").Words
	roles := slices.DeleteFunc(slices.Clone(call.Flags), func(flag tfconfig.Flag) bool { return flag.Name != "role-arn" })
	if len(roles) == 1 {
		given := roles[0].When
		if !given.IsSet() {
			given = roles[0].Value.Given()
		}
		call.AddWhen(given, "account", accountOf(roles[0].Value))
	}
	return call, nil
}

func fromCLIBlock(program tfconfig.Program) (*tfconfig.Call, error) {
	call, err := program.Args(eks.CLIFlag)
	if err != nil {
		return nil, err
	}
	if _, queries := call.Flag("query"); queries || !call.HasWords("eks", "get-token") {
		return nil, program.Exec.At.Remarkf("its arguments are not those of a plain `aws eks get-token`")
	}
	given := map[string]string{}
	for _, flag := range call.Flags {
		value, known := flag.Value.Constant()
		if given[flag.Name] = value; !known && slices.Contains(eks.CLITimeoutFlags, flag.Name) {
			return nil, flag.Value.At.Remarkf("its --%s is not a constant", flag.Name).WithFix("write it out, or set " + sources.TimeoutVariable + " in env in its place")
		}
	}
	if err := eks.LostFromCLI(given, rules.EnvOf(program)); err != nil {
		return nil, program.Exec.At.Remarkf("%v", err)
	}
	if timeout := eks.CLITimeout(given); timeout > 0 {
		rules.CarryTimeout(call, program, tfconfig.Flag{Value: tfconfig.String(timeout.String())})
	}
	call.Drop(append(eks.IgnoredCLIFlags(), "output")...)
	return call, nil
}

func fromAuthenticatorBlock(program tfconfig.Program) (*tfconfig.Call, error) {
	// Each of its flags, with ours in its place. --forward-session-name and
	// --config decide the identity and have none.
	ours := map[string]string{
		"--cluster-id": "cluster-name", "-i": "cluster-name", "--role": "role-arn", "-r": "role-arn", "--region": "region",
		"--external-id": "external-id", "-e": "external-id", "--session-name": "session-name", "-s": "session-name",
		"--log-format": "", "-l": "", "--log-verbosity": "", "-v": "", "--feature-gates": "",
	}
	call, err := program.Args(func(written string) *pflag.Flag {
		if name, known := ours[written]; known {
			return &pflag.Flag{Name: name}
		} else if written == "--cache" {
			return &pflag.Flag{NoOptDefVal: "true"}
		}
		return nil
	})
	env, envErr := program.Env()
	if err = cmp.Or(err, envErr); err != nil {
		return nil, err
	}
	if err := eks.LostFromAuthenticator(rules.EnvOf(program)); err != nil {
		return nil, program.Exec.At.Remarkf("%v", err)
	}
	call.Drop("")
	call.Env = append(call.Env, sdkOrder())
	for _, fallback := range [][2]string{{"role-arn", "DEFAULT_ROLE"}, {"cluster-name", "KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID"}} {
		if flag, given := call.Flag(fallback[0]); (!given || flag.When.IsSet()) && env.Get(fallback[1]).IsSet() {
			call.Flags = slices.Insert(call.Flags, 0, tfconfig.Flag{Name: fallback[0], Value: env.Get(fallback[1])})
		}
	}
	if _, named := call.Flag("cluster-name"); !named || !call.HasWords("token") {
		return nil, program.Exec.At.Remarkf("its arguments are not those of `aws-iam-authenticator token -i CLUSTER`")
	}
	role, assumes := call.Flag("role-arn")
	for _, name := range []string{"external-id", "session-name"} { // which it ignores without a role
		flag, _ := call.Flag(name)
		if call.Drop(name); assumes {
			call.AddWhen(tfconfig.Both(role.When, flag.When), name, flag.Value)
		}
	}
	return call, nil
}
