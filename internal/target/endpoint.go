package target

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// EndpointSettings win over what a source discovers.
type EndpointSettings struct {
	Server        string
	CAFile        string
	CAData        string
	TLSServerName string
	ProxyURL      string
}

func (e *EndpointSettings) flags(flags *pflag.FlagSet) {
	flags.StringVar(&e.Server, "server", "", "the API server's `URL`")
	sources.PathVar(flags, &e.CAFile, "certificate-authority", "a `file` with the API server's CA")
	flags.StringVar(&e.CAData, "certificate-authority-data", "", "the API server's CA, as `PEM` or base64 of it")
	flags.StringVar(&e.TLSServerName, "tls-server-name", "", "the `name` to expect in the API server's certificate")
	flags.StringVar(&e.ProxyURL, "proxy-url", "", "the `URL` of a proxy to the API server")
}

func (e *EndpointSettings) validate() error {
	if e.CAFile != "" && e.CAData != "" {
		return fault.New(fault.Usage, "certificate-authority and certificate-authority-data are both set", "keep one")
	}
	if _, ok := sources.CA(e.CAData); e.CAData != "" && !ok {
		return fault.New(fault.Usage, "certificate-authority-data holds no certificate", "give PEM or base64 of it, or name a file with certificate-authority")
	}
	if e.Server != "" {
		if _, err := ServerURL(e.Server); err != nil {
			return err
		}
	}
	if proxy, err := url.Parse(e.ProxyURL); e.ProxyURL != "" {
		if err != nil || proxy.Host == "" || proxy.Scheme != "http" && proxy.Scheme != "https" && proxy.Scheme != "socks5" {
			return fault.New(fault.Usage, "proxy-url is not an http, https or socks5 URL", "write it like http://proxy.example.com:3128")
		}
		if _, hasPassword := proxy.User.Password(); hasPassword {
			return fault.New(fault.Usage, "proxy-url holds a password, which would be written to kubeconfigs", "put that URL in HTTPS_PROXY instead")
		}
	}
	return nil
}

// Complete reports whether the settings leave nothing to discover.
func (e *EndpointSettings) Complete() bool { return e.Server != "" && e.HasCA() }

// HasCA reports whether the settings give a CA, in either form.
func (e *EndpointSettings) HasCA() bool { return e.CAFile != "" || e.CAData != "" }

// Over returns the discovered endpoint with these settings laid over it.
func (e *EndpointSettings) Over(c *caller.Caller, discovered sources.Endpoint) (sources.Endpoint, error) {
	ca, _ := sources.CA(e.CAData)
	if e.CAFile != "" {
		data, err := c.ReadFile(e.CAFile)
		if err != nil {
			return sources.Endpoint{}, fault.Wrap(fault.NotFound, err, "cannot read the certificate-authority", "correct that path")
		}
		var ok bool
		if ca, ok = sources.CA(string(data)); !ok {
			return sources.Endpoint{}, fault.New(fault.Usage, e.CAFile+" holds no certificate", "save the API server's CA there, as PEM")
		}
	}
	endpoint := sources.Endpoint{
		Server: cmp.Or(e.Server, discovered.Server), CA: cmp.Or(ca, discovered.CA),
		TLSServerName: cmp.Or(e.TLSServerName, discovered.TLSServerName), ProxyURL: cmp.Or(e.ProxyURL, discovered.ProxyURL),
	}
	if endpoint.Server == "" {
		return endpoint, nil
	}
	server, err := ServerURL(endpoint.Server)
	if err != nil {
		return sources.Endpoint{}, err
	}
	endpoint.Server = server.String()
	return endpoint, nil
}

// ServerURL parses an API server's address, which may lack its scheme.
func ServerURL(server string) (*url.URL, error) {
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	parsed, err := url.Parse(strings.TrimRight(server, "/"))
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return nil, fault.New(fault.Usage, "the server is not a plain https URL", "write it like https://kube.example.com:6443; clients send no credential over http")
	}
	return parsed, nil
}

// SameServer reports whether two addresses differ in spelling at most.
func SameServer(a, b string) bool {
	if a == b {
		return true
	}
	x, errX := ServerURL(a)
	y, errY := ServerURL(b)
	return errX == nil && errY == nil && strings.EqualFold(x.Hostname(), y.Hostname()) &&
		cmp.Or(x.Port(), "443") == cmp.Or(y.Port(), "443") && x.Path == y.Path
}
