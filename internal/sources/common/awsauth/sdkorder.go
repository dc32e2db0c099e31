package awsauth

import (
	"cmp"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// OrderVariable, set to OrderSDK, has keys found as AWS's SDK for Go finds them, and so
// Terraform's aws provider. It is no flag, since it means nothing to a sidecar.
const (
	OrderVariable = "KUBE_CRED_AWS_ORDER"
	OrderSDK      = "terraform"
)

func (cfg *Config) followsSDK() bool { return cfg.env(OrderVariable) == OrderSDK }

// chooseAsSDK is [Config.choose] in that order. Unlike the CLI's, it puts a web
// identity before any profile that a variable names, and reads no file of boto's.
func (cfg *Config) chooseAsSDK() (*Chain, error) {
	if cfg.options.Profile == "" {
		if first, err := firstOf(cfg.exportedAsSDK, func() (provider, error) { return cfg.webIdentity(profile{}, true) }); first != nil || err != nil {
			return cfg.chainOf(first, err)
		}
	}
	first, roles, err := cfg.fromProfile(false)
	if first != nil || err != nil {
		return cfg.newChain("profile "+cfg.selected.name, first, roles), err
	}
	return cfg.chainOf(firstOf(cfg.container, cfg.instance))
}

func (cfg *Config) chainOf(first provider, err error) (*Chain, error) {
	switch {
	case err != nil:
		return nil, err
	case first == nil:
		return nil, cfg.noKeys()
	}
	return cfg.newChain(first.String(), first, nil), nil
}

func (cfg *Config) exportedAsSDK() (provider, error) {
	if cfg.env("AWS_ACCESS_KEY_ID") != "" || cfg.env("AWS_ACCESS_KEY") == "" {
		return cfg.exportedKeys()
	}
	return newStatic("AWS_ACCESS_KEY and its secret", Keys{
		ID: cfg.env("AWS_ACCESS_KEY"), Secret: cmp.Or(cfg.env("AWS_SECRET_ACCESS_KEY"), cfg.env("AWS_SECRET_KEY")), SessionToken: cfg.env("AWS_SESSION_TOKEN"),
	})
}

func (cfg *Config) checkOrder() error {
	if cfg.env(OrderVariable) != "" && !cfg.followsSDK() {
		return fault.New(fault.Usage, OrderVariable+" names no order that is known", "set it to "+OrderSDK+", or unset it for the AWS CLI's")
	}
	return nil
}
