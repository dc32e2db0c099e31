package vault

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
)

// readKV returns a secret's fields. It takes the path as `vault kv get` does,
// and else as `vault read` does, with data/ after the mount.
func readKV(ctx context.Context, v *connection, path string) (map[string]any, error) {
	mount, err := findMount(ctx, v, path)
	if err != nil {
		return nil, err
	}
	endpoint := path
	if mount.versioned {
		endpoint = mount.path + "data/" + strings.TrimPrefix(path, mount.path)
	}
	secret, err := v.read(ctx, endpoint)
	r, failed := refused(err)
	if failed && mount.versioned && strings.HasPrefix(path, mount.path+"data/") && !r.outage() && !r.deadToken() {
		secret, err = v.read(ctx, path)
		r, failed = refused(err)
	}
	switch {
	case failed && mount.hidden != nil && !strings.Contains(path, "/data/") && !r.deadToken() && (r.is(http.StatusNotFound) || r.is(http.StatusForbidden)):
		// In version 2 that was the wrong path to ask for, so it is no verdict.
		return nil, fault.New(fault.Unavailable, fmt.Sprintf("cannot tell the KV version of %s, since something before Vault answers %d for sys/", path, mount.hidden.status),
			"for version 2, give the path as `vault read` takes it, with data/ after the mount")
	case failed && !mount.known && strings.HasPrefix(path, "v1/") && !r.deadToken() && (r.is(http.StatusNotFound) || r.is(http.StatusForbidden)):
		return nil, r.as(r.answer().Code(), "remove v1/ from --path, since every request adds it")
	case failed && r.is(http.StatusNotFound):
		return nil, fault.New(fault.NotFound, "Vault has no secret at "+path, "check --path and the Vault namespace, and that its latest version is not deleted")
	case failed:
		r.mayLackData = !mount.known && !strings.Contains(path, "/data/")
		return nil, r
	case err != nil:
		return nil, err
	}
	fields, nested := secret.Data["data"].(map[string]any)
	if _, hasMetadata := secret.Data["metadata"]; mount.versioned || !mount.known && nested && hasMetadata {
		return fields, nil
	}
	return secret.Data, nil
}

// kvMount is what Vault tells of the mount that holds a path.
type kvMount struct {
	known, versioned bool
	// path has its final slash.
	path string
	// hidden is the reply of a front end that keeps the question from Vault.
	hidden *refusal
}

func findMount(ctx context.Context, v *connection, path string) (kvMount, error) {
	secret, err := v.get(ctx, visibleMounts+"/"+path, nil, remote.Repeatable)
	switch r, failed := refused(err); {
	case failed && !r.outage():
		return kvMount{}, nil // it refuses a missing mount too, so let the read give the reason
	case failed && !r.own && !remote.Repeatable.Retries(r.status):
		return kvMount{hidden: r}, nil
	case err != nil:
		return kvMount{}, err
	}
	if options, _ := secret.Data["options"].(map[string]any); options["version"] != "2" {
		return kvMount{known: true}, nil
	}
	// The path may start with a namespace, which the reply leaves out.
	_, name, found := strings.Cut("/"+path, "/"+secret.text("path"))
	if !found {
		return kvMount{}, fault.New(fault.NotFound, fmt.Sprintf("%s is a mount, not a secret", path), "add the secret's name to --path")
	}
	return kvMount{known: true, versioned: true, path: strings.TrimSuffix(path, name)}, nil
}
