package cli

import (
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/target"
)

// merge leaves out a cluster whose endpoint cannot be had, such as one being created.
func (c *clusterSearch) merge(absolute bool) error {
	command, err := c.commandName(absolute)
	if err != nil {
		return err
	}
	type lookup struct {
		described
		endpoint kube.Endpoint
		err      error
	}
	lookups := inParallel(c.stderr, "looking up endpoints", c.found, func(found foundCluster) (l lookup) {
		l.ref, l.args, l.context = target.Ref{Source: c.source, Settings: found.Target[1:]}, found.Target, found.Context
		if l.Description, l.err = c.unattended().Describe(l.args); l.err == nil {
			l.endpoint, l.err = c.unattended().Endpoint(l.args)
		}
		return l
	})
	var entries []kubeconfig.Entry
	var merged []*foundCluster
	for i, l := range lookups {
		var entry kubeconfig.Entry
		if l.err == nil {
			entry, l.err = c.entry(l.described, l.endpoint, true)
		}
		if found := &c.found[i]; l.err != nil {
			c.problems = append(c.problems, problemOf(found.Identity, found.Name, l.err))
		} else {
			entry.Command, entry.OtherNames = command, nil
			entries, merged = append(entries, entry), append(merged, found)
		}
	}
	if len(entries) == 0 {
		c.succeeded = c.succeeded && len(lookups) == 0
		return nil
	}
	file := kubeconfig.Files()[0]
	if _, err := kubeconfig.Merge(c.ctx, userPath(file), entries); err != nil {
		return err
	}
	for _, found := range merged {
		found.Merged = true
	}
	c.mergedInto = file
	return nil
}
