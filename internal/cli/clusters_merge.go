package cli

import (
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/shell"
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
	var additions []addition
	for i, l := range lookups {
		var entry kubeconfig.Entry
		if l.err == nil {
			entry, l.err = c.entry(l.described, l.endpoint, true)
		}
		if found := &c.found[i]; l.err != nil {
			c.problems = append(c.problems, problemOf(found.Identity, found.Name, l.err))
		} else {
			entry.Command, entry.OtherNames = command, nil
			additions = append(additions, addition{found, entry})
		}
	}
	if len(additions) > 0 {
		err = c.add(kubeconfig.Files()[0], additions)
	}
	c.succeeded = c.succeeded && (len(c.found) == 0 || c.mergedInto != "")
	return err
}

// addition is a cluster with the entry that is to be written for it.
type addition struct {
	*foundCluster
	entry kubeconfig.Entry
}

// add leaves out the clusters whose names are taken. One such name refuses a
// whole merge, so it halves a refused batch until it has found each.
func (c *clusterSearch) add(file string, batch []addition) error {
	entries := make([]kubeconfig.Entry, len(batch))
	for i, a := range batch {
		entries[i] = a.entry
	}
	_, err := kubeconfig.Merge(c.ctx, userPath(file), entries)
	switch {
	case err == nil:
		for _, a := range batch {
			a.Merged = true
		}
		c.mergedInto = file
		return nil
	case !isNameTaken(err):
		return err
	case len(batch) == 1:
		problem := problemOf(batch[0].Identity, batch[0].Name, err)
		problem.Hint = "remove that entry, or choose a name with `kube-cred kubeconfig --merge --name NAME " + shell.Join(batch[0].Target...) + "`"
		c.problems = append(c.problems, problem)
		return nil
	}
	if err := c.add(file, batch[:len(batch)/2]); err != nil {
		return err
	}
	return c.add(file, batch[len(batch)/2:])
}

// isNameTaken reports whether a merge was refused for a reason that --name would remove.
func isNameTaken(err error) bool {
	return fault.Is(err, fault.Usage) && strings.Contains(fault.From(err).Hint, "--name")
}
