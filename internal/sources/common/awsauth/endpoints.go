package awsauth

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
)

const globalRegion = "aws-global"

// Endpoint is where a service answers, and the region to sign for.
type Endpoint struct {
	// URL has no trailing slash.
	URL    string
	Region string
}

// RegionIsKnown reports whether [Config.Region] can do without the network.
func (cfg *Config) RegionIsKnown() bool { return cfg.region != "" || cfg.metadataURL() == "" }

// Region returns the configured region, or else this EC2 instance's, or "".
func (cfg *Config) Region(ctx context.Context) string {
	if cfg.RegionIsKnown() {
		return cfg.region
	}
	return cfg.instanceRegion(ctx)
}

// ServiceRegion is [Config.Region] for a service that has no global endpoint.
func (cfg *Config) ServiceRegion(ctx context.Context) string {
	return strings.TrimPrefix(cfg.Region(ctx), globalRegion)
}

// IdentifyEndpoint adds what decides a service's endpoint to a step's inputs.
func (cfg *Config) IdentifyEndpoint(inputs *sources.Inputs, service string) {
	inputs.Add(cfg.region, cfg.EndpointURL(service))
	if cfg.region == "" {
		inputs.Add(cfg.metadataURL())
	}
	if cfg.fips() {
		inputs.Add("fips")
	}
	if cfg.dualStack() {
		inputs.Add("dual-stack")
	}
}

// EndpointURL returns the address that the caller set in place of AWS's, or "".
// The service is spelled as in a config file, such as sso_oidc.
func (cfg *Config) EndpointURL(service string) string {
	if cfg.enabled("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "ignore_configured_endpoint_urls") {
		return ""
	}
	return strings.TrimSuffix(cmp.Or(
		cfg.env("AWS_ENDPOINT_URL_"+strings.ToUpper(service)),
		cfg.env("AWS_ENDPOINT_URL"),
		assignment(cfg.section("services", cfg.selected.get("services"))[service], "endpoint_url"),
		cfg.selected.get("endpoint_url"),
	), "/")
}

func (cfg *Config) fips() bool { return cfg.enabled("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint") }

func (cfg *Config) dualStack() bool {
	return cfg.enabled("AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint")
}

// Variant leaves both unset beside an address of the caller's, where the SDK refuses them.
func (cfg *Config) Variant(service string) (fips aws.FIPSEndpointState, dualStack aws.DualStackEndpointState) {
	if cfg.fips() && cfg.EndpointURL(service) == "" {
		fips = aws.FIPSEndpointStateEnabled
	}
	if cfg.dualStack() && cfg.EndpointURL(service) == "" {
		dualStack = aws.DualStackEndpointStateEnabled
	}
	return fips, dualStack
}

// STS returns the region's endpoint, or the global one if there is no region.
func (cfg *Config) STS(ctx context.Context) (Endpoint, error) {
	return cfg.stsIn(ctx, cmp.Or(cfg.Region(ctx), globalRegion))
}

func (cfg *Config) stsIn(ctx context.Context, region string) (Endpoint, error) {
	if address := cfg.EndpointURL("sts"); address != "" {
		return customEndpoint(address, region)
	}
	return cfg.publicSTS(ctx, region)
}

func (cfg *Config) publicSTS(ctx context.Context, region string) (Endpoint, error) {
	plain := strings.TrimSuffix(strings.TrimPrefix(region, "fips-"), "-fips") // an older way to ask for FIPS
	fips := cfg.fips() || plain != region
	if fips || cfg.dualStack() {
		plain = signingRegion(plain) // the global endpoint has no variants
	}
	resolved, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{Region: &plain, UseFIPS: &fips, UseDualStack: aws.Bool(cfg.dualStack())})
	if err != nil {
		return Endpoint{}, fault.Wrap(fault.Usage, err, "AWS has no such endpoint in "+region, "check the region, AWS_USE_FIPS_ENDPOINT and AWS_USE_DUALSTACK_ENDPOINT")
	}
	return Endpoint{URL: resolved.URI.String(), Region: signingRegion(plain)}, nil
}

func customEndpoint(address, region string) (Endpoint, error) {
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return Endpoint{}, fault.New(fault.Usage, "the configured AWS endpoint is not an HTTP or HTTPS URL", "check the AWS_ENDPOINT_URL variables and the profile's endpoint_url")
	}
	return Endpoint{URL: address, Region: signingRegion(region)}, nil
}

func signingRegion(region string) string {
	if region == globalRegion {
		return "us-east-1"
	}
	return region
}

// HTTPClient is a [remote.HTTPClient] that trusts the caller's CA bundle.
func (cfg *Config) HTTPClient() (*http.Client, error) {
	return remote.HTTPClient(cfg.caller, cmp.Or(cfg.options.CABundle, cfg.setting("AWS_CA_BUNDLE", "ca_bundle"), cfg.env("REQUESTS_CA_BUNDLE")), "the AWS CA bundle", CAHint)
}
