package schema

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/chart"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

// unusedFor is how long a chart's rendered CRDs are kept.
const unusedFor = 30 * 24 * time.Hour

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
	dir := filepath.Join(cmp.Or(renderer.Caller.Getenv("XDG_CACHE_HOME"), renderer.Caller.Path("~/.cache")), "kube-cred", "charts")
	cached := filepath.Join(dir, digest+".json")
	if text, err := sys.ReadText(cached, maxCRDFileSize); err == nil {
		if crds, err := parseCRDs(c.Path, text); err == nil && len(crds) > 0 {
			_ = os.Chtimes(cached, time.Time{}, time.Now())
			return crds, nil
		}
	}
	manifests, err := renderer.Render(c)
	if err != nil {
		return nil, err
	}
	crds, err := parseCRDs(c.Path, manifests)
	if err != nil || len(crds) == 0 {
		return nil, err
	}
	// A failure to save costs another render, as does a file that is cut short.
	if text, err := crds.List(nil); err == nil && os.MkdirAll(dir, 0o700) == nil {
		removeUnused(dir)
		_ = os.WriteFile(cached, text, 0o600)
	}
	return crds, nil
}

func removeUnused(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > unusedFor {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
