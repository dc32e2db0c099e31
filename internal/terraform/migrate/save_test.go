package migrate_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sys/userfile"
	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func (module files) onDisk(t *testing.T) (dir string, plan *migrate.Plan) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range module {
		testbed.WriteFile(t, filepath.Join(dir, name), text)
	}
	read, err := tfconfig.Read(dir)
	if err == nil {
		plan, err = migrate.New(read, false, direct())
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir, plan
}

func TestAMigrationIsWholeOrAbsent(t *testing.T) {
	module := withBlock("token = " + authToken)
	dir, plan := module.onDisk(t)
	testbed.WriteFile(t, dir+"/main.tf", "# saved by an editor meanwhile\n")
	if _, err := migrate.Save(t.Context(), plan); len(plan.Changes) != 2 || !errors.Is(err, userfile.ErrChanged) {
		t.Fatalf("%d changes, %v", len(plan.Changes), err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 || testbed.ReadFile(t, dir+"/cloud.tf") != module["cloud.tf"] {
		t.Errorf("the directory has %v, or the data source is gone", entries)
	}
}

func TestAFileThatIsNotReadMayUseAnything(t *testing.T) {
	for why, text := range map[string]string{
		"larger than the limit of 4 MiB": strings.Repeat("\n", 4<<20+1),
		"not UTF-8":                      "\xff\xfeo\x00u\x00t\x00",
	} {
		_, plan := withBlock("token = "+authToken).and("outputs.tf", text).onDisk(t)
		if len(plan.Unread) != 1 || !strings.Contains(plan.Unread[0].Text, why) || len(plan.Migrated) != 1 || len(plan.Removed) > 0 {
			t.Errorf("%s:\n%s", why, report(plan))
		}
	}
}

func TestAStateFileShowsARootModule(t *testing.T) {
	if _, plan := eksWith().and("cloud.tf", "").and("terraform.tfstate", "{}").onDisk(t); len(plan.Migrated) != 1 {
		t.Error(report(plan))
	}
}

func TestAFailureInALaterStageUndoesTheEarlierOnes(t *testing.T) {
	module := withBlock("token = " + authToken)
	dir, plan := module.onDisk(t)
	testbed.WriteFile(t, dir+"/cloud.tf", "# saved by an editor meanwhile\n")
	if _, err := migrate.Save(t.Context(), plan); !errors.Is(err, userfile.ErrChanged) {
		t.Fatal(err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 || testbed.ReadFile(t, dir+"/main.tf") != module["main.tf"] {
		t.Errorf("the directory has %v, or the provider stays changed", entries)
	}
}
