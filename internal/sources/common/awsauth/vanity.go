package awsauth

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
)

// The hosts of AWS's own portals. Those of the first two forms name their region.
var portalHost = regexp.MustCompile(`^(?:` +
	`[^.]+\.([a-z0-9-]+)\.portal\.amazonaws\.(?:com|com\.cn|eu)|` +
	`[^.]+\.portal\.([a-z0-9-]+)\.(?:app\.aws|app\.amazonwebservices\.com\.cn|api\.amazonwebservices\.eu)|` +
	`(?:.+\.)?(?:awsapps\.(?:com|cn)|portal\.amazonaws\.(?:com|com\.cn|eu)|app\.aws|app\.amazonwebservices\.com\.cn|api\.amazonwebservices\.eu)|` +
	`identitycenter\.(?:us-gov\.amazonaws\.com|amazonaws\.(?:com|com\.cn|eu))` +
	`)\.?$`)

// portalRegion reports whether the address is AWS's own, with the region that it names, if any.
func portalRegion(address string) (region string, own bool) {
	parsed, err := url.Parse(address)
	if err != nil {
		return "", false
	}
	found := portalHost.FindStringSubmatch(strings.ToLower(parsed.Hostname()))
	if found == nil {
		return "", false
	}
	return found[1] + found[2], true
}

// locate follows a vanity start URL, on a company's own domain, as the AWS CLI does:
// by one redirect, and only to AWS. One that does not redirect is for AWS to judge.
func (p portal) locate(ctx context.Context) (address, region string, err error) {
	if _, own := portalRegion(p.startURL); own {
		return p.startURL, p.region, nil
	}
	target, err := p.redirectTarget(ctx, http.MethodHead)
	if target == nil {
		return p.startURL, p.region, err
	}
	address = target.Scheme + "://" + strings.TrimSuffix(strings.ToLower(target.Host), ":443") + strings.TrimRight(target.EscapedPath(), "/")
	region, own := portalRegion(address)
	if !own || target.Scheme != "https" {
		return "", "", fault.New(fault.Usage, fmt.Sprintf("sso_start_url redirects to %.200q, which is not an https portal of AWS", address), "set it to the AWS access portal's own URL")
	}
	return address, cmp.Or(region, p.region), nil
}

// redirectTarget returns nil if the start URL is a page of its own.
func (p portal) redirectTarget(ctx context.Context, method string) (*url.URL, error) {
	const service = "the host of sso_start_url"
	client, err := p.cfg.HTTPClient()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, p.startURL, nil)
	if err != nil || req.URL.Scheme != "https" || req.URL.Host == "" {
		return nil, fault.New(fault.Usage, "sso_start_url is not an https URL", portalHint)
	}
	resp, err := remote.Retrying(client, remote.Repeatable).RoundTrip(req)
	if err != nil {
		return nil, remote.Unreachable(service, err, CAHint)
	}
	defer resp.Body.Close()
	target, _ := resp.Location()
	switch status := resp.StatusCode; {
	case status < http.StatusMultipleChoices:
		return nil, nil
	case status < http.StatusBadRequest && target != nil:
		return target, nil
	case method == http.MethodHead && (status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented):
		return p.redirectTarget(ctx, http.MethodGet)
	}
	return nil, fault.New(fault.Unavailable, fmt.Sprintf("%s answered %d, and named no portal", service, resp.StatusCode), portalHint)
}
