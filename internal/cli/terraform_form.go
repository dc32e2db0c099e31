package cli

import (
	"regexp"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// The resource's type starts with the provider's name, so that cannot change.
var providerSource = regexp.MustCompile(`^([\w.-]+(:\d+)?/)?[\w-]+/` + tfwrite.OwnProviderName + `$`)

// blockForm is the flags that choose the form of provider block.
type blockForm struct {
	flags                       *pflag.FlagSet
	wantsGateway, wantsProvider bool
	gateway                     tfwrite.Gateway
	providerSource              string
}

func formFlags(flags *pflag.FlagSet) *blockForm {
	f := &blockForm{flags: flags}
	flags.BoolVar(&f.wantsProvider, "provider", false, "write blocks that run the kube-cred which terraform init installs")
	flags.StringVar(&f.providerSource, "provider-source", tfwrite.OwnProviderSource, "the provider's `address`, for a private registry")
	flags.BoolVar(&f.wantsGateway, "gateway", false, "write blocks that talk to the gateway, and so plan before the cluster exists")
	flags.IntVar(&f.gateway.Port, "gateway-port", tfwrite.DefaultGatewayPort, "the gateway's loopback `port`")
	flags.BoolVar(&f.gateway.Insecure, "insecure", false, "skip verifying the gateway's certificate, on a single-tenant runner that cannot run gateway init")
	target.GatewayFlags(flags, &f.gateway.Settings)
	return f
}

// chosen takes the flags that are an error without --gateway.
func (f *blockForm) chosen(s *session, gatewayOnly ...string) (form tfwrite.Form, err error) {
	if form.ProviderSource, err = f.chosenSource(); err == nil {
		form.Gateway, err = f.chosenGateway(s, gatewayOnly)
	}
	return form, err
}

func (f *blockForm) chosenSource() (string, error) {
	switch {
	case !f.wantsProvider && f.flags.Changed("provider-source"):
		return "", fault.New(fault.Usage, "--provider-source has no use without --provider", "add --provider, or leave it out")
	case !f.wantsProvider:
		return "", nil
	case !providerSource.MatchString(f.providerSource):
		return "", fault.New(fault.Usage, "--provider-source is not a provider's address", "write it as HOST/NAMESPACE/"+tfwrite.OwnProviderName)
	case f.flags.Changed("gateway-port") || f.gateway.Insecure:
		return "", fault.New(fault.Usage, "--gateway-port and --insecure have no use with --provider", "leave them out: the provider gives the port and the CA")
	}
	return f.providerSource, nil
}

func (f *blockForm) chosenGateway(s *session, gatewayOnly []string) (*tfwrite.Gateway, error) {
	gateway := &f.gateway
	switch i := slices.IndexFunc(gatewayOnly, f.flags.Changed); {
	case !f.wantsGateway && i >= 0:
		return nil, fault.New(fault.Usage, "--"+gatewayOnly[i]+" has no use without --gateway", "add --gateway, or leave it out")
	case !f.wantsGateway:
		return nil, nil
	case gateway.Port < 1 || gateway.Port > 65535:
		return nil, fault.New(fault.Usage, "--gateway-port is not a port", "give a number from 1 to 65535")
	case gateway.Settings.KubernetesVersion == "":
		return gateway, nil
	case gateway.Settings.Schema != "":
		return nil, fault.New(fault.Usage, "--kubernetes-version and --schema are both given", "keep one: each pins the gateway's schema")
	}
	_, note, err := schema.Builtin(gateway.Settings.KubernetesVersion)
	if note != "" {
		s.stderr.note("%s", note)
	}
	return gateway, err
}
