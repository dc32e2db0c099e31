package userfile

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// hold opens a file as another program would, which shares only so much.
func hold(t *testing.T, path string, share uint32) *os.File {
	t.Helper()
	file, err := createHandle(path, windows.GENERIC_READ, share, windows.OPEN_EXISTING, 0)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

// wasReplaced edits the file, and reports whether a new one took its place.
func wasReplaced(t *testing.T, path string) bool {
	t.Helper()
	before := indexOf(t, path)
	must(t, Edit(t.Context(), path, Options{}, addX))
	return indexOf(t, path) != before
}

func indexOf(t *testing.T, path string) [2]uint32 {
	t.Helper()
	file := hold(t, path, shareAll)
	defer file.Close()
	var info windows.ByHandleFileInformation
	must(t, windows.GetFileInformationByHandle(windows.Handle(file.Fd()), &info))
	return [2]uint32{info.FileIndexHigh, info.FileIndexLow}
}

func TestEditorsTakeTurnsUnderAnyName(t *testing.T) {
	for _, kind := range []string{"absent", "present", "hard link"} {
		t.Run(kind, func(t *testing.T) {
			inDirectoryWith(t, `a dir\keep`, "")
			dir, err := os.Getwd()
			must(t, err)
			names := []string{`a dir\File`, "A DIR/FILE", dir[:2] + `a dir\file`, dir[2:] + `\a dir\file.`, strings.ToLower(dir) + `\a dir\file`}
			if kind != "absent" {
				must(t, os.WriteFile(names[0], nil, 0o600))
			}
			if kind == "hard link" {
				must(t, os.Link(names[0], `a dir\hard`))
				names = append(names, `a dir\hard`)
			}
			var editing sync.WaitGroup
			for i := range 12 {
				editing.Go(func() {
					if err := Edit(t.Context(), names[i%len(names)], Options{LockFiles: []string{`a dir\file.lock`, `a dir\FILE.lock`}[:i%2*2]}, addX); err != nil {
						t.Error(err)
					}
				})
			}
			editing.Wait()
			for _, name := range names {
				wantText(t, name, strings.Repeat("x", 12))
			}
			t.Chdir("a dir")
			if kind == "present" {
				wantOnly(t, "File", "keep")
			}
		})
	}
}

func TestAFileThatAnotherProgramHolds(t *testing.T) {
	inDirectoryWith(t, "scanned", "a", "read", "a", "edited", "a", "shut", "a")
	scanner := hold(t, "scanned", windows.FILE_SHARE_READ)
	time.AfterFunc(100*time.Millisecond, func() { scanner.Close() })
	must(t, Edit(t.Context(), "scanned", Options{}, addX))
	wantText(t, "scanned", "ax")

	hold(t, "read", windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE)
	if wasReplaced(t, "read") {
		t.Error("a file was replaced while it was open")
	}
	wantText(t, "read", "ax")

	for name, share := range map[string]uint32{"edited": windows.FILE_SHARE_READ, "shut": 0} {
		other := hold(t, name, share)
		err := Explain(Edit(t.Context(), name, Options{}, addX), "cannot save")
		if failure, ok := errors.AsType[*fault.Error](err); !ok || !strings.Contains(err.Error(), name+": another program has it open") || !strings.Contains(failure.Hint, "close it") {
			t.Errorf("%s: %v", name, err)
		}
		other.Close()
		wantText(t, name, "a")
	}
	wantOnly(t, "edited", "read", "scanned", "shut")
}

func TestApplyUndoesWhatCameBeforeAHeldFile(t *testing.T) {
	inDirectoryWith(t, "a", "a", "b", "b")
	hold(t, "b", windows.FILE_SHARE_READ)
	changes := []Change{{Path: "a", Old: []byte("a"), New: []byte("A")}, {Path: "c", New: []byte("C")}, {Path: "C", New: []byte("C")}, {Path: "b", Old: []byte("b"), New: []byte("B")}}
	if err := Apply(t.Context(), changes); !errors.Is(err, errHeldOpen) {
		t.Errorf("with a held file: %v", err)
	}
	wantText(t, "a", "a")
	wantOnly(t, "a", "b")
}

func TestAFileIsReplacedAndStaysReadOnly(t *testing.T) {
	inDirectoryWith(t, "plain", "a", "read-only", "a")
	must(t, os.Chmod("read-only", 0o400))
	for name, want := range map[string]fs.FileMode{"plain": 0o666, "read-only": 0o444} {
		if !wasReplaced(t, name) {
			t.Errorf("%s was written in place", name)
		}
		wantText(t, name, "ax")
		if info, err := os.Stat(name); err != nil || info.Mode() != want {
			t.Errorf("%s has lost its mode: %v", name, err)
		}
	}
	wantOnly(t, "plain", "read-only")
}

func TestOnlyANewPrivateFileGetsADACLOfItsOwn(t *testing.T) {
	inDirectoryWith(t, "open", "")
	everyone, err := windows.SecurityDescriptorFromString("D:P(A;;FA;;;WD)")
	must(t, err)
	dacl, _, err := everyone.DACL()
	must(t, err)
	must(t, windows.SetNamedSecurityInfo("open", windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION|windows.PROTECTED_DACL_SECURITY_INFORMATION, nil, nil, dacl, nil))
	must(t, Create("created", nil, 0o600))
	for name, private := range map[string]bool{"open": false, "new": true, "created": true} {
		must(t, Edit(t.Context(), name, Options{}, addX))
		if !wasReplaced(t, name) || sys.IsPrivate(name) != private {
			t.Errorf("%s was written in place, or private is not %v", name, private)
		}
	}
}

func TestNamesThatAreNoFiles(t *testing.T) {
	inDirectoryWith(t, "file", "mine", `dir\keep`, "")
	for name, want := range map[string]bool{"NUL": true, "nul": true, "CON": true, `\\.\pipe\absent`: true, "file": false, "null": false, `\\.\C:\file`: false} {
		if IsStream(name) != want {
			t.Errorf("%s: a stream is not %v", name, want)
		}
	}
	must(t, Write(t.Context(), "NUL", []byte("ours"), Options{}, nil))
	for _, name := range []string{"dir", `absent\file`, "file:stream", "fil?", "arn:aws:eks"} {
		if err := Write(t.Context(), name, []byte("ours"), Options{}, nil); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("writing %s: %v", name, err)
		}
	}
	if err := Create("FILE", nil, 0o600); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating a name that is taken: %v", err)
	}
	wantText(t, "file", "mine")
	wantOnly(t, "dir", "file")
}

func TestInstallMovesARunningProgramAside(t *testing.T) {
	inDirectoryWith(t)
	self, err := os.Executable()
	must(t, err)
	must(t, Install("program.exe", []byte(testbed.ReadFile(t, self))))
	running := inRole(`.\program.exe`, "idle")
	input, err := running.StdinPipe()
	must(t, errors.Join(err, running.Start()))
	must(t, Install("program.exe", []byte("new")))
	wantText(t, "program.exe", "new")
	must(t, errors.Join(input.Close(), running.Wait()))
	testbed.Eventually(t, "the old program to be removed", func() bool {
		must(t, Install("program.exe", []byte("newer")))
		entries, _ := os.ReadDir(".")
		return len(entries) == 1
	})
}
