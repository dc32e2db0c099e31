package awsauth

import "github.com/kube-cred/kube-cred/internal/sources"

// RegionSetting returns the region that the settings give, if they give one.
func (cfg *Config) RegionSetting() string { return cfg.region }

// ProfilePins return the profile that gives the identity, and the files that
// define it. It is pinned as AWS_PROFILE, as by `aws eks update-kubeconfig`,
// because --profile would shut out the keys that aws-vault and its like export.
func (cfg *Config) ProfilePins() (pins []sources.Pin, note string) {
	if cfg.options.Profile == "" && cfg.options.SSOSession == "" {
		var origin string
		if chain, err := cfg.Chain(); err == nil {
			origin = chain.origin
		}
		switch {
		case cfg.env("AWS_ACCESS_KEY_ID") != "":
			return nil, "the identity comes from the exported AWS keys, which a context cannot record: in another shell it uses that shell's; add --profile to fix one"
		case cfg.namedBy == "" && (!cfg.selected.exists() || origin != "" && origin != "profile "+cfg.selected.name):
			return nil, ""
		}
		pins = []sources.Pin{{Variable: "AWS_PROFILE", Value: cfg.selected.name}}
	}
	for _, variable := range []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"} {
		pin := sources.Pin{Variable: variable}
		if cfg.env(variable) != "" {
			pin.Value = cfg.caller.Path(cfg.sharedFile(variable, ""))
		}
		pins = append(pins, pin)
	}
	return pins, ""
}
