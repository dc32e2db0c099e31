package migrate

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	"github.com/kube-cred/kube-cred/internal/sys/userfile"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// Save changes every file or none. It keeps each original under a name that
// Terraform does not read, and returns those names.
func (p *Plan) Save(ctx context.Context) (originals []string, err error) {
	var copies, changes []userfile.Change
	for _, c := range p.Changes {
		original := freeName(c.Name + ".before-kube-cred")
		originals = append(originals, original)
		copies = append(copies, userfile.Change{Path: original, New: c.Before})
		changes = append(changes, userfile.Change{Path: c.Name, Old: c.Before, New: c.After})
	}
	if p.Chart != "" {
		if err := os.MkdirAll(filepath.Dir(p.Chart), 0o755); err != nil { //nolint:gosec // it is committed
			return nil, userfile.Explain(err, "cannot migrate the module")
		}
		copies = append(copies, userfile.Change{Path: p.Chart, New: []byte(tfwrite.GuardChart), Options: userfile.Options{Mode: 0o644}})
	}
	if err := userfile.Apply(ctx, append(copies, changes...)); err != nil {
		return nil, userfile.Explain(err, "cannot migrate the module")
	}
	return originals, nil
}

// freeName numbers a name that an earlier migration has taken.
func freeName(base string) string {
	name := base
	for n := 2; ; n++ {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
		name = base + "." + strconv.Itoa(n)
	}
}
