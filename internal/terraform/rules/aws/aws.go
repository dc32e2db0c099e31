// Package aws replaces the aws provider's tokens, and the AWS CLI and aws-iam-authenticator as plugins.
package aws

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

const (
	providerType = "aws"
	clusterType  = "aws_eks_cluster"
)

// Rule writes calls of eks.
func Rule() rules.Rule {
	return rules.Rule{
		Source: "eks",
		Types:  []string{"aws_eks_cluster_auth"}, FromBlock: fromAuthBlock,
		Programs: []string{"aws", "aws-iam-authenticator"}, FromProgram: fromProgram,
		Locate: locate,
	}
}

func fromAuthBlock(reads rules.Reads) (*tfconfig.Call, error) {
	auth, err := reads.From.Settings()
	if err = cmp.Or(reads.OnlyToken("token"), err); err != nil {
		return nil, err
	}
	provider, err := reads.From.Provider(providerType)
	if err != nil {
		return nil, err
	}
	call := tfconfig.NewCall("eks")
	call.Caveats, call.Env = provider.Caveats, []tfconfig.Setting{sdkOrder()}
	call.Add("cluster-name", auth.Get("name"))
	carryRegion(call, auth, provider.Body)
	return call, carryIdentity(call, provider.Body)
}

// sdkOrder keeps the identity where a machine offers several, of which the AWS CLI would take another.
func sdkOrder() tfconfig.Setting {
	return tfconfig.Setting{Name: awsauth.OrderVariable, Value: tfconfig.String(awsauth.OrderSDK)}
}

// carryRegion has the block's own region come last, where it wins.
func carryRegion(call *tfconfig.Call, block, provider tfconfig.Body) {
	for _, region := range []tfconfig.Expr{provider.Get("region"), block.Get("region")} {
		if !region.MayBeEmpty() {
			call.Drop("region")
		}
		if last, _ := call.Flag("region"); !last.Value.Same(region) {
			call.Carry("region", region)
		}
	}
}

// locate has the call look the cluster up where the module creates or reads it.
func locate(call *tfconfig.Call, cluster rules.Cluster) (bool, error) {
	host := cluster.Host
	_, isLocal := call.Flag("cluster-id")
	if isLocal || host.Kind != tfconfig.ModuleUse && (host.Type != clusterType || !host.Path.Is("endpoint")) {
		return false, nil
	}
	settings, err := host.Settings()
	if err != nil {
		return false, err
	}
	provider, err := host.Provider(providerType)
	if err != nil {
		return false, err
	}
	account := providerAccount(provider.Body)
	signer, _ := call.Flag("account")
	owner, ownerKnown := account.Value.Constant()
	if id, known := signer.Value.Constant(); known && ownerKnown && id != owner { // EKS describes a cluster only to its own account
		return false, nil
	}
	if !account.Value.IsSet() && !sharesIdentity(call, cluster.Exec, provider.Body) { // whose account may have a cluster of that name too
		return false, nil
	}
	given, _ := call.Flag("cluster-name")
	name, err := plannedName(host.Instance, given.Value)
	if err != nil {
		return false, err
	}
	call.Drop("cluster-name")
	call.Flags = slices.Insert(call.Flags, 0, tfconfig.Flag{Name: "cluster-name", Value: name})
	carryRegion(call, settings, provider.Body)
	if account.Value.IsSet() {
		call.Drop("account")
		call.Flags = append(call.Flags, account)
	} else {
		call.Caveats = append(call.Caveats, host.At.Remarkf("the module does not name the account of %s, so under another account's keys the cluster would seem absent", host.Address).
			WithFix(`name its ID with "--account" in args`))
	}
	return true, nil
}

// plannedName returns the cluster's name in a form that is known at plan time,
// and that keeps the provider tied to whatever creates the cluster.
func plannedName(cluster tfconfig.Instance, given tfconfig.Expr) (tfconfig.Expr, error) {
	for range 3 { // a data source, perhaps another, and then the resource
		if cluster.Kind != tfconfig.Data {
			break
		}
		settings, err := cluster.Settings()
		if err != nil {
			return given, err
		}
		given = settings.Get("name")
		origin, _ := given.Trace("") // a name that leads to no block serves as it is
		if origin.Kind != tfconfig.ModuleUse && origin.Type != clusterType {
			return given, nil
		}
		cluster = origin.Instance
	}
	if cluster.Kind != tfconfig.ModuleUse {
		return cluster.Attribute("name"), nil
	}
	output, _ := given.Trace("")
	if output.Same(cluster) && len(output.Path) == 1 {
		if name, _ := output.Path[0].Key.Constant(); !strings.HasSuffix(name, "id") {
			return given, nil
		}
	}
	return given, given.At.Remarkf("the gateway needs the cluster's name from %s, to keep its order, and not an ID, which is unknown at plan time", cluster.Address).
		WithFix("use the output that has the name, such as " + cluster.String() + ".cluster_name")
}
