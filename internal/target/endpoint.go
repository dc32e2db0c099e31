package target

import (
	"cmp"
	"net/url"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
)

// EndpointSettings win over what a source discovers.
type EndpointSettings struct {
	Server        string
	CAFile        string
	CAData        string
	TLSServerName string
	ProxyURL      string
	Namespace     string
}

func (e *EndpointSettings) flags(flags *pflag.FlagSet) {
	flags.StringVar(&e.Server, "server", "", "the API server's `URL`")
	sources.PathVar(flags, &e.CAFile, "certificate-authority", "a `file` with the API server's CA")
	flags.StringVar(&e.CAData, "certificate-authority-data", "", "the API server's CA, as `PEM` or base64 of it")
	flags.StringVar(&e.TLSServerName, "tls-server-name", "", "the `name` to expect in the API server's certificate")
	flags.StringVar(&e.ProxyURL, "proxy-url", "", "the `URL` of a proxy to the API server")
	flags.StringVar(&e.Namespace, "context-namespace", "", "the default `namespace` of the contexts that kube-cred writes")
	sources.Mark(flags, sources.AnnotationNotForExec, "context-namespace", "server", "certificate-authority", "certificate-authority-data", "tls-server-name", "proxy-url")
}

func (e *EndpointSettings) validate() error {
	if e.CAFile != "" && e.CAData != "" {
		return fault.New(fault.Usage, "certificate-authority and certificate-authority-data are both set", "keep one")
	}
	if _, ok := pemtext.CA(e.CAData); e.CAData != "" && !ok {
		return fault.New(fault.Usage, "certificate-authority-data holds no certificate", "give PEM or base64 of it, or name a file with certificate-authority")
	}
	if e.Namespace != "" && len(validation.IsDNS1123Label(e.Namespace)) > 0 {
		return fault.New(fault.Usage, "context-namespace is not a namespace's name", "use at most 63 lower-case letters, digits and hyphens")
	}
	if e.Server != "" {
		if _, err := kube.ServerURL(e.Server); err != nil {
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
func (e *EndpointSettings) Over(c *caller.Caller, discovered kube.Endpoint) (kube.Endpoint, error) {
	var ca string
	if e.CAData != "" {
		ca, _ = pemtext.CA(e.CAData)
	}
	if e.CAFile != "" {
		data, err := c.ReadFile(e.CAFile)
		if err != nil {
			return kube.Endpoint{}, fault.Wrap(fault.NotFound, err, "cannot read the certificate-authority", "correct that path")
		}
		var ok bool
		if ca, ok = pemtext.CA(string(data)); !ok {
			return kube.Endpoint{}, fault.New(fault.Usage, e.CAFile+" holds no certificate", "save the API server's CA there, as PEM")
		}
	}
	endpoint := kube.Endpoint{
		Server: cmp.Or(e.Server, discovered.Server), CA: cmp.Or(ca, discovered.CA),
		TLSServerName: cmp.Or(e.TLSServerName, discovered.TLSServerName), ProxyURL: cmp.Or(e.ProxyURL, discovered.ProxyURL),
		Namespace: cmp.Or(e.Namespace, discovered.Namespace), Account: discovered.Account, Created: discovered.Created,
	}
	if endpoint.Server == "" {
		return endpoint, nil
	}
	server, err := kube.ServerURL(endpoint.Server)
	if err != nil {
		return kube.Endpoint{}, err
	}
	endpoint.Server = server.String()
	return endpoint, nil
}

// EndpointIsSettled reports whether the settings give all that will be known of
// the endpoint, whoever asks.
func (t *Target) EndpointIsSettled() bool {
	return t.Endpoint.Complete() || t.Endpoint.Server != "" && !t.sourceFindsEndpoint()
}

// MayFindEndpoint reports whether the settings or the source can say where the cluster is.
func (t *Target) MayFindEndpoint() bool { return t.Endpoint.Server != "" || t.sourceFindsEndpoint() }

func (t *Target) sourceFindsEndpoint() bool {
	_, discovers := t.Source.(sources.Discoverer)
	definition, _ := LookupSource(t.Spec.Source)
	return discovers || definition.StoresEndpoint
}
