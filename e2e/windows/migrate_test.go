//go:build windows

package windows

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// e2e/wine compares what is written with Linux's.
func TestAMigrationWaitsForAnEditorToLetGo(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	original := strings.ReplaceAll(testbed.ReadFile(t, testbed.Root()+`\e2e\testdata\migrate\eks\main.tf`), "\n", "\r\n")
	file := u.WriteFile(`my module\main.tf`, original)
	editor, err := windows.CreateFile(windows.StringToUTF16Ptr(file), windows.GENERIC_READ, windows.FILE_SHARE_READ, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		t.Fatal(err)
	}
	command := []string{"migrate", "--root", `.\my module\`}
	u.MustFail(1, command, "main.tf: another program has it open", "close it")
	if left, _ := os.ReadDir(u.Path("my module")); len(left) != 1 || u.ReadFile(file) != original {
		t.Errorf("it changed something, and left %v", left)
	}
	windows.Close(editor)
	u.MustRun("kube-cred", command...)
	if text := u.ReadFile(file); !strings.Contains(text, `"kube-cred"`) || strings.Count(text, "\n") != strings.Count(text, "\r\n") || u.ReadFile(file+".before-kube-cred") != original {
		t.Errorf("it is not migrated, or has lost its line endings or its original:\n%q", text)
	}
}
