// Package awsauth decides whose AWS keys a caller has, and obtains them. It
// follows the AWS CLI's order, which differs from the Go SDK's, and reads
// settings only through the [caller.Caller], so it is safe inside the daemon.
//
//	config, err := awsauth.Load(c, awsauth.Options{})
//	chain, err := config.Chain()
//	chain.Identify(&identity)           // while identifying
//	login, err := chain.Login(ctx, req) // while logging in
package awsauth

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources/common/inifile"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// Options are the AWS CLI's global flags. Each beats its variable.
type Options struct {
	Profile  string
	Region   string
	CABundle string
	// SSOSession, SSOAccount and SSORole name an identity in place of a profile.
	SSOSession, SSOAccount, SSORole string
}

// Config is a caller's AWS settings, as they were when it was loaded.
type Config struct {
	caller  *caller.Caller
	options Options
	// selected is the profile in use, whose settings also apply to the
	// profiles that it draws on.
	selected profile
	// namedBy is the flag or variable that selected it, if any did.
	namedBy     string
	config      inifile.File
	credentials inifile.File
	region      string
}

// profile is one name's sections in the config and credentials files.
type profile struct {
	name                string
	config, credentials map[string]string
}

func (p profile) exists() bool { return p.config != nil || p.credentials != nil }

func (p profile) get(key string) string { return cmp.Or(p.credentials[key], p.config[key]) }

// Load reads the caller's config and credentials files.
func Load(c *caller.Caller, options Options) (*Config, error) {
	cfg, err := readFiles(c, options)
	if err != nil {
		return nil, err
	}
	if err := cfg.selectProfile(); err != nil {
		return nil, err
	}
	cfg.region = cmp.Or(options.Region, cfg.env("AWS_REGION"), cfg.setting("AWS_DEFAULT_REGION", "region"))
	if !IsRegion(cfg.region) {
		return nil, fault.New(fault.Usage, "the AWS region holds more than letters, digits and hyphens",
			"check --region, AWS_REGION and the profile's region, where quotes or a comment after the value count as part of it")
	}
	return cfg, nil
}

func readFiles(c *caller.Caller, options Options) (cfg *Config, err error) {
	cfg = &Config{caller: c, options: options}
	if cfg.config, err = inifile.Read(c, cfg.sharedFile("AWS_CONFIG_FILE", "config")); err != nil {
		return nil, err
	}
	cfg.credentials, err = inifile.Read(c, cfg.sharedFile("AWS_SHARED_CREDENTIALS_FILE", "credentials"))
	return cfg, err
}

func (cfg *Config) sharedFile(variable, name string) string {
	path, ok := cfg.caller.LookupEnv(variable)
	switch {
	case !ok:
		return filepath.Join(cfg.caller.Home(), ".aws", name)
	case path == "":
		return os.DevNull
	default:
		return expandVariables(cfg.caller, path)
	}
}

func (cfg *Config) selectProfile() error {
	name := "default"
	if cfg.options.SSOSession != "" { // which means the same in every shell
		cfg.selected = cfg.profile(name)
		return nil
	}
	for _, variable := range []string{"AWS_DEFAULT_PROFILE", "AWS_PROFILE"} {
		if value, ok := cfg.caller.LookupEnv(variable); ok && (value != "" || !cfg.followsSDK()) {
			name, cfg.namedBy = value, variable
		}
	}
	if cfg.options.Profile != "" {
		name, cfg.namedBy = cfg.options.Profile, "--profile"
	}
	cfg.selected = cfg.profile(name)
	switch {
	case name == "":
		return fault.New(fault.Usage, cfg.namedBy+" is set but empty", "unset it, or name a profile")
	case cfg.namedBy != "" && !cfg.selected.exists():
		return fault.New(fault.Usage, fmt.Sprintf("the AWS profile %q, named by %s, does not exist", name, cfg.namedBy),
			cfg.missingProfileHint(name))
	}
	return nil
}

func (cfg *Config) profile(name string) profile {
	return profile{name: name, config: cfg.section("profile", name), credentials: cfg.credentials.Section(name)}
}

// section finds [KIND NAME] in the config file. Of two spellings, the last wins.
func (cfg *Config) section(kind, name string) (values map[string]string) {
	for _, section := range cfg.config {
		words, _ := splitWords(section.Name) // a malformed name matches nothing
		if section.Name == "default" {
			words = []string{"profile", "default"}
		}
		if len(words) == 2 && words[0] == kind && words[1] == name {
			values = section.Values
		}
	}
	return values
}

func (cfg *Config) sectionNames(kind string) (names []string) {
	for _, section := range cfg.config {
		if words, _ := splitWords(section.Name); len(words) == 2 && words[0] == kind {
			names = append(names, words[1])
		}
	}
	return names
}

// profileNames returns those of both files, some of them twice.
func (cfg *Config) profileNames() []string {
	names := cfg.sectionNames("profile")
	for _, section := range cfg.credentials {
		names = append(names, section.Name)
	}
	return names
}

func (cfg *Config) missingProfileHint(name string) string {
	const hint = "add it to ~/.aws/config as [profile NAME] or to ~/.aws/credentials as [NAME]"
	if meant, ok := suggest.Closest(name, cfg.profileNames()); ok {
		return "did you mean " + meant + "? If not, " + hint
	}
	return hint + ", or name another"
}

func (cfg *Config) env(name string) string { return strings.TrimSpace(cfg.caller.Getenv(name)) }

// setting returns the variable, or else the selected profile's key.
func (cfg *Config) setting(variable, key string) string {
	return cmp.Or(cfg.env(variable), cfg.selected.get(key))
}

func (cfg *Config) enabled(variable, key string) bool {
	return strings.EqualFold(cfg.setting(variable, key), "true")
}

// IsRegion keeps a region from changing more of a host name than one label.
func IsRegion(region string) bool {
	return strings.Trim(strings.ToLower(region), "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}
