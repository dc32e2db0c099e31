package migrate

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// journalName lies in a module only while it is being written.
const journalName = ".kube-cred-migrating"

// journal is what a second run cannot work out from a half-migrated module.
type journal struct {
	// Freed are the data sources, locals and items of locals that lose their last use.
	Freed []string `json:"freed"`
	// Copies has the name of each file's original, or "" if git holds it.
	Copies map[string]string `json:"copies"`

	// text is nil unless a run was cut short.
	text []byte
}

func readJournal(dir string) (j journal, err error) {
	path := filepath.Join(dir, journalName)
	if j.text, err = os.ReadFile(path); errors.Is(err, fs.ErrNotExist) {
		return journal{}, nil
	} else if err == nil {
		err = json.Unmarshal(j.text, &j)
	}
	if err != nil {
		return j, fault.Wrap(fault.Usage, err, "cannot read "+path+", which an interrupted migration left", "delete it, run this again, and remove any data source that is left unused")
	}
	return j, nil
}
