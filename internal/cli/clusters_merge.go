package cli

import (
	"errors"
	"slices"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// merge leaves out a cluster whose endpoint cannot be had, such as one being created.
func (c *clusterSearch) merge(absolute bool) error {
	command, err := c.commandName(absolute)
	if err != nil {
		return err
	}
	type lookup struct {
		describedTarget
		endpoint kube.Endpoint
		err      error
	}
	lookups := inParallel(c.stderr, "looking up endpoints", c.found, func(found foundCluster) (l lookup) {
		l.ref, l.args, l.context = target.Ref{Source: c.source, Settings: found.Target[1:]}, found.Target, found.Context
		if l.Description, l.err = c.nonInteractive().Describe(l.args); l.err == nil {
			l.endpoint, l.err = c.nonInteractive().Endpoint(l.args)
		}
		return l
	})
	var additions []addition
	for i, l := range lookups {
		var entry kubeconfig.Entry
		if l.err == nil {
			entry, l.err = c.entry(l.describedTarget, l.endpoint, true)
		}
		if found := &c.found[i]; l.err != nil {
			c.problems = append(c.problems, problemOf(found.Identity, found.Name, l.err))
		} else {
			entry.Command, entry.OtherNames = command, nil
			additions = append(additions, addition{found, entry})
		}
	}
	err = c.add(kubeconfig.Files()[0], additions)
	c.succeeded = c.succeeded && (len(c.found) == 0 || c.mergedInto != "")
	return err
}

// addition is a cluster with the entry that is to be written for it.
type addition struct {
	*foundCluster
	entry kubeconfig.Entry
}

// add leaves out the clusters whose names are taken, each of which refuses a whole merge.
func (c *clusterSearch) add(file string, batch []addition) error {
	for len(batch) > 0 {
		entries := make([]kubeconfig.Entry, len(batch))
		for i, a := range batch {
			entries[i] = a.entry
		}
		_, err := kubeconfig.Merge(c.ctx, userPath(file), entries)
		taken, isTaken := errors.AsType[*kubeconfig.NameTakenError](err)
		if err != nil && !isTaken {
			return err
		} else if err == nil {
			c.mergedInto = file
			break
		}
		left := batch[taken.Entry]
		problem := problemOf(left.Identity, left.Name, err)
		problem.Hint = "remove that entry, or choose a name with `kube-cred kubeconfig --merge --name NAME " + shell.Join(left.Target...) + "`"
		c.problems, batch = append(c.problems, problem), slices.Delete(batch, taken.Entry, taken.Entry+1)
	}
	for _, a := range batch {
		a.Merged = true
	}
	return nil
}
