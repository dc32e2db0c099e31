// Package rules says what each Terraform provider's credential is, and which call
// of kube-cred gives the same one. Below it is a folder for each provider.
package rules

import (
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// Rule is what a source can replace in a Terraform module's provider
// blocks. Its functions keep the identity the same, or else return a
// [tfconfig.Remark] that says why they cannot.
type Rule struct {
	// Source is the one whose calls it writes.
	Source string
	// Types are the data sources and resources whose credentials FromBlock replaces.
	Types     []string
	FromBlock func(Reads) (*tfconfig.Call, error)
	// MayBeEmpty, if set, reports whether some clusters leave this credential
	// empty, so that an exec block beside it decides.
	MayBeEmpty func(Reads) bool
	// Programs are the exec plugins that FromProgram replaces. The block's env stays.
	Programs    []string
	FromProgram func(tfconfig.Program) (*tfconfig.Call, error)
	// Recognises, if set, tells its programs from others of the same name.
	Recognises func(tfconfig.Program) bool
	// Locate, if set, has a call find the cluster by itself, as it must behind
	// the gateway. If it cannot, the block's host and CA become arguments.
	Locate func(call *tfconfig.Call, cluster Cluster) (found bool, err error)
}

// Reads is what a provider block takes from one data source or resource. A
// path is nil if the block lacks that setting.
type Reads struct {
	From                                        tfconfig.Instance
	Token, Certificate, Key, Username, Password tfconfig.Path
}

// OnlyToken fails unless the whole credential is this attribute, as a token.
func (r Reads) OnlyToken(attribute string) error {
	if !r.Token.Is(attribute) || r.Certificate != nil || r.Key != nil || r.Username != nil || r.Password != nil {
		return r.From.At.Remarkf("its credential is not simply the %s of %s", attribute, r.From.Address)
	}
	return nil
}

// Cluster is where a provider block's endpoint comes from. An origin is zero if
// the setting is absent or could not be traced.
type Cluster struct {
	Host, CA tfconfig.Origin
	// Credential is zero if the block runs a program.
	Credential tfconfig.Instance
	// Exec is that program's block, whose env stays beside the call.
	Exec *tfconfig.Body
}

// EnvOf returns the variables that an exec block writes out, as in [KubeconfigUser.Env].
// A value that is not a constant is "?".
func EnvOf(program tfconfig.Program) map[string]string {
	values := map[string]string{}
	env, _ := program.Env()
	for _, item := range env.Items {
		if text, known := item.Value.Constant(); known {
			values[item.Name] = text
		} else if !item.Value.IsEmpty() {
			values[item.Name] = "?"
		}
	}
	return values
}

// CarryTimeout gives the call the time limit in another tool's flag, if that is set
// and the block has none of ours. An empty variable is as good as none.
func CarryTimeout(call *tfconfig.Call, program tfconfig.Program, limit tfconfig.Flag) {
	if _, has := EnvOf(program)[sources.TimeoutVariable]; has || !limit.Value.IsSet() {
		return
	}
	if limit.When.IsSet() {
		limit.Value = tfconfig.Compose(`%[1]s ? %[2]s : ""`, limit.When, limit.Value)
	}
	call.Env = append(call.Env, tfconfig.Setting{Name: sources.TimeoutVariable, Value: limit.Value})
}
