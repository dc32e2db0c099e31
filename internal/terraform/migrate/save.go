package migrate

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// Originals says where the files are kept as they were.
type Originals struct {
	// Copies have names that Terraform does not read. InGit are the files that need none.
	Copies, InGit []string
}

// Save changes every file of the plans, or none. If it is killed on the way,
// each module is valid, and the next run finishes it.
func Save(ctx context.Context, plans ...*Plan) (originals Originals, err error) {
	plans = slices.DeleteFunc(slices.Clone(plans), (*Plan).IsEmpty)
	var stages [][]userfile.Change
	for _, p := range plans {
		for i, stage := range p.writes(ctx, &originals) {
			if i == len(stages) {
				stages = append(stages, nil)
			}
			stages[i] = append(stages[i], stage...)
		}
		if p.Chart != "" {
			_ = os.Mkdir(filepath.Dir(p.Chart), 0o755) //nolint:gosec // it is committed, and writing the chart reports a failure
		}
	}
	if err := userfile.ApplyStages(ctx, stages); err != nil {
		for _, p := range plans {
			_ = os.Remove(filepath.Dir(chartIn(p.Dir))) // only if it is empty
		}
		return Originals{}, userfile.Explain(err, "cannot migrate the module")
	}
	for _, p := range plans {
		if err := p.tidy(); err != nil {
			return originals, userfile.Explain(err, "cannot finish the migration")
		}
	}
	return originals, nil
}

// writes returns the journal, then the other new files, and then the edits.
func (p *Plan) writes(ctx context.Context, originals *Originals) [][]userfile.Change {
	var added []userfile.Change
	copies := map[string]string{}
	maps.Copy(copies, p.journal.Copies)
	for _, c := range p.Changes {
		name, file := filepath.Base(c.Name), RealName(c.Name)
		if _, begun := copies[name]; !begun && isCommitted(ctx, file, c.Before) {
			copies[name] = ""
		} else if !begun {
			copies[name] = filepath.Base(freeName(file + ".before-kube-cred"))
		}
		if original := p.copyOf(name, copies[name]); copies[name] != "" && !exists(original) {
			added = append(added, userfile.Change{Path: original, New: c.Before})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(copies)) {
		list, path := &originals.Copies, p.copyOf(name, copies[name])
		if copies[name] == "" {
			list, path = &originals.InGit, RealName(filepath.Join(p.Dir, name))
		}
		if !slices.Contains(*list, path) {
			*list = append(*list, path)
		}
	}
	if p.Chart != "" {
		added = append(added, userfile.Change{Path: p.Chart, New: []byte(tfwrite.GuardChart), Options: userfile.Options{Mode: 0o644}})
	}
	p.journal.Copies = copies
	text, _ := json.Marshal(p.journal) // which holds only strings
	stages := [][]userfile.Change{{{Path: filepath.Join(p.Dir, journalName), Old: p.journal.text, New: text}}, added}
	if p.generated {
		stages[0] = nil
	}
	for _, stage := range p.stages {
		var edits []userfile.Change
		for _, c := range stage {
			edits = append(edits, userfile.Change{Path: c.Name, Old: c.Before, New: c.After})
		}
		stages = append(stages, edits)
	}
	return stages
}

// copyOf returns the path of a file's copy, which lies beside the file itself and not beside a link.
func (p *Plan) copyOf(name, copied string) string {
	return filepath.Join(filepath.Dir(RealName(filepath.Join(p.Dir, filepath.Base(name)))), filepath.Base(copied))
}

// RealName returns the path that a link leads to, and any other as it is.
func RealName(name string) string {
	if _, err := os.Readlink(name); err == nil {
		if file, err := sys.RealPath(name); err == nil {
			return file
		}
	}
	return name
}

// tidy removes what a killed run left beside the new files, and last the journal.
func (p *Plan) tidy() error {
	path := filepath.Join(p.Dir, journalName)
	userfile.Tidy(path)
	userfile.Tidy(chartIn(p.Dir))
	for name, copied := range p.journal.Copies {
		userfile.Tidy(p.copyOf(name, copied))
	}
	if p.generated {
		return nil
	}
	return userfile.Remove(path)
}

// isCommitted reports whether git would restore these very bytes. Without git
// or a repository, it would not.
func isCommitted(ctx context.Context, file string, text []byte) bool {
	git := sys.Command(ctx, "git", "cat-file", "--filters", "HEAD:./"+filepath.Base(file)) //nolint:gosec // the name cannot become a flag
	git.Dir = filepath.Dir(file)
	committed, err := git.Output()
	return err == nil && bytes.Equal(committed, text)
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// freeName numbers a name that an earlier migration has taken.
func freeName(base string) string {
	name := base
	for n := 2; exists(name); n++ {
		name = base + "." + strconv.Itoa(n)
	}
	return name
}
