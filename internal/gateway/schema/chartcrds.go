package schema

import (
	"fmt"
	"path/filepath"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/chart"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

// chartCRDs returns those of a chart's crds directories and of its templates. A
// chart that has the first kind is still of use when it cannot be rendered.
func chartCRDs(c *chart.Chart, renderer chart.Renderer, tell func(string)) (crds CRDs, err error) {
	for _, file := range c.CRDFiles() {
		name := filepath.Join(c.Path, file.Name)
		text, err := textfile.Decode(file.Data)
		if err != nil {
			return nil, fault.Wrap(fault.Usage, err, "cannot read "+name, "save it as UTF-8")
		}
		found, err := parseCRDs(name, text)
		if err != nil {
			return nil, err
		}
		crds = append(crds, found...)
	}
	if len(crds) > 0 && !c.MayRenderCRDs() {
		return crds, nil
	}
	rendered, err := renderedCRDs(c, renderer)
	if err != nil && len(crds) > 0 {
		tell(fmt.Sprintf("warning: only the crds directory of %s is declared: %v (hint: %s)", c.Path, err, fault.From(err).Hint))
		return crds, nil
	}
	return rendered.Over(crds), err
}

// renderedCRDs caches the CRDs alone, and none of the chart's Secrets.
func renderedCRDs(c *chart.Chart, renderer chart.Renderer) (CRDs, error) {
	digest, err := renderer.Digest(c)
	if err != nil {
		return nil, err
	}
	cached := CacheFileOf(renderer.Caller, "charts", digest+".json")
	if crds, err := parseCRDs(c.Path, cached.Read()); err == nil && len(crds) > 0 {
		return crds, nil
	}
	manifests, err := renderer.Render(c)
	if err != nil {
		return nil, err
	}
	crds, err := parseCRDs(c.Path, manifests)
	if err != nil || len(crds) == 0 {
		return nil, err
	}
	if text, err := crds.List(nil); err == nil {
		cached.Write(text)
	}
	return crds, nil
}
