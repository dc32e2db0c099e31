package schema

import (
	"compress/gzip"
	"embed"
	"encoding/json"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// snapshots come from scripts/snapshots.sh. NOTICE has their credit.
//
//go:embed snapshots/*.json.gz
var snapshots embed.FS

// The minor versions of Kubernetes 1 that are built in.
const (
	oldestMinor = 32
	newestMinor = 34
)

// Builtin returns the snapshot for a version such as 1.34 or v1.34.3+k3s1. For
// one that is newer than any, it returns the newest and a note that says so.
func Builtin(wanted string) (snapshot *Snapshot, note string, err error) {
	choices := fmt.Sprintf("1.%d to 1.%d are built in", oldestMinor, newestMinor)
	parsed, err := version.ParseGeneric(wanted)
	if err != nil || parsed.Major() != 1 {
		return nil, "", fault.New(fault.Usage, fmt.Sprintf("kubernetes-version %q is not a version of Kubernetes", suggest.Word(wanted)), "write it like 1.34; "+choices)
	}
	switch minor := parsed.Minor(); {
	case minor < oldestMinor:
		return nil, "", fault.New(fault.Usage, fmt.Sprintf("there is no snapshot of Kubernetes 1.%d", minor), choices+"; for another, save one with `kube-cred schema` and pass --schema")
	case minor > newestMinor:
		note = fmt.Sprintf("there is no snapshot of Kubernetes 1.%d, so the schema is that of 1.%d; for newer fields, use `kube-cred schema` and --schema", minor, newestMinor)
	}
	snapshot, err = builtins[min(parsed.Minor(), newestMinor)-oldestMinor]()
	return snapshot, note, err
}

// builtins read each snapshot once, from the oldest on.
var builtins = func() (all []func() (*Snapshot, error)) {
	for minor := oldestMinor; minor <= newestMinor; minor++ {
		all = append(all, sync.OnceValues(func() (*Snapshot, error) { return readBuiltin(fmt.Sprintf("snapshots/1.%d.json.gz", minor)) }))
	}
	return all
}()

func readBuiltin(name string) (*Snapshot, error) {
	file, err := snapshots.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{id: name}
	return snapshot, json.NewDecoder(text).Decode(snapshot)
}
