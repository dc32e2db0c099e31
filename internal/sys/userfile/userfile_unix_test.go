//go:build unix

package userfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestEditorsTakeTurnsUnderAnyName(t *testing.T) {
	for _, kind := range []string{"absent", "present", "hard link"} {
		t.Run(kind, func(t *testing.T) {
			inDirectoryWith(t, "real/sub/keep", "")
			must(t, errors.Join(os.Symlink("real/file", "link"), os.Symlink("link", "link2"), os.Symlink("real/sub", "dir")))
			names := []string{"real/file", "link", "link2", "dir/../file"}
			if kind != "absent" {
				must(t, os.WriteFile("real/file", nil, 0o600))
			}
			if kind == "hard link" {
				must(t, os.Link("real/file", "real/hard"))
				names = append(names, "real/hard")
			}
			var editing sync.WaitGroup
			for i := range 20 {
				editing.Go(func() {
					name := names[i%len(names)]
					if err := Edit(t.Context(), name, Options{LockFiles: []string{name + ".lock"}}, addX); err != nil {
						t.Error(err)
					}
				})
			}
			editing.Wait()
			for _, name := range names {
				wantText(t, name, strings.Repeat("x", 20))
			}
			wantOnly(t, "dir", "link", "link2", "real")
			if left, _ := filepath.Glob("real/*kube-cred*"); left != nil {
				t.Errorf("%q were left", left)
			}
		})
	}
}

func TestAFileKeepsItsModeOwnerAndAttributes(t *testing.T) {
	inDirectoryWith(t, "file", "")
	hasAttributes := unix.Setxattr("file", "user.note", []byte("mine"), 0) == nil
	owner := os.Geteuid()
	if owner == 0 {
		owner = 4321
		must(t, os.Chown("file", owner, owner))
	}
	must(t, Edit(t.Context(), "file", Options{Mode: 0o644}, addX))
	info, err := os.Stat("file")
	must(t, err)
	if info.Mode() != 0o640 || int(info.Sys().(*syscall.Stat_t).Uid) != owner || hasAttributes && !slices.Contains(attributesOf("file"), "user.note") {
		t.Errorf("mode %v, owner %d, attributes %q", info.Mode(), info.Sys().(*syscall.Stat_t).Uid, attributesOf("file"))
	}
}

// withRoomFor makes writes past a size fail, as on a full disk.
func withRoomFor(t *testing.T, size uint64, work func() error) error {
	t.Helper()
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: limit.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }()
	return work()
}

func TestAFailedWriteChangesNothing(t *testing.T) {
	const room = 1 << 20 // above what `go test` itself is logging to a file
	long, longer := strings.Repeat("o", room+10), []byte(strings.Repeat("n", room+5))
	inDirectoryWith(t, "grows", "old", "plain", "old", "shrinks", long)
	must(t, errors.Join(os.Link("grows", "grows2"), os.Link("shrinks", "shrinks2")))
	for _, name := range []string{"plain", "grows", "shrinks", "new"} {
		err := withRoomFor(t, room, func() error { return Write(t.Context(), name, longer, Options{}, nil) })
		if !errors.Is(err, syscall.EFBIG) || !strings.HasPrefix(err.Error(), "write "+name+": ") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := withRoomFor(t, room, func() error { return Create("backup", longer, 0o600) }); !errors.Is(err, syscall.EFBIG) {
		t.Errorf("backup: %v", err)
	}
	wantText(t, "plain", "old")
	wantText(t, "grows", "old")
	wantText(t, "shrinks", long)
	wantOnly(t, "grows", "grows2", "plain", "shrinks", "shrinks2")
}

func TestApplyMakesEveryChangeOrNone(t *testing.T) {
	inDirectoryWith(t, "a", "a", "b", "b")
	must(t, os.Symlink("a", "link"))
	change := func(path, old, text string) Change { return Change{Path: path, Old: []byte(old), New: []byte(text)} }
	made := Change{Path: "c", New: []byte("C")}
	if err := Apply(t.Context(), []Change{change("a", "a", "A"), made, change("b", "stale", "B")}); !errors.Is(err, ErrChanged) {
		t.Errorf("with a stale reading: %v", err)
	}
	if err := Apply(t.Context(), []Change{change("a", "a", "A"), change("link", "a", "other")}); err == nil {
		t.Error("one file took two contents")
	}
	wantText(t, "a", "a")
	wantOnly(t, "a", "b", "link")
	must(t, Apply(t.Context(), []Change{change("a", "a", "A"), change("link", "a", "A"), made, change("b", "b", "B")}))
	for _, name := range []string{"a", "b", "c"} {
		wantText(t, name, strings.ToUpper(name))
	}
	wantOnly(t, "a", "b", "c", "link")
}

func TestWhatIsNotOursToReplace(t *testing.T) {
	inDirectoryWith(t, "file", "mine", "dir/keep", "")
	must(t, errors.Join(os.Symlink("loop", "loop"), os.Symlink("nowhere", "dangling")))
	refusal := errors.New("no")
	if err := Write(t.Context(), "file", []byte("ours"), Options{}, func([]byte) error { return refusal }); !errors.Is(err, refusal) {
		t.Errorf("a refused file: %v", err)
	}
	for _, name := range []string{"file", "dangling"} {
		if err := Create(name, nil, 0o600); !errors.Is(err, fs.ErrExist) {
			t.Errorf("creating %s: %v", name, err)
		}
	}
	for _, name := range []string{"dir", "loop", "absent/file"} {
		if err := Write(t.Context(), name, []byte("ours"), Options{}, nil); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("writing %s: %v", name, err)
		}
	}
	wantText(t, "file", "mine")
	wantOnly(t, "dangling", "dir", "file", "loop")
}

func TestInstallLeavesARunningProgramItsOwnFile(t *testing.T) {
	inDirectoryWith(t, "real/program", "old")
	must(t, errors.Join(os.Link("real/program", "running"), os.Symlink("real/program", "link")))
	must(t, Install("link", []byte("new")))
	wantText(t, "real/program", "new")
	wantText(t, "running", "old")
	if info, err := os.Stat("link"); err != nil || info.Mode() != 0o755 {
		t.Errorf("it is no program: %v", err)
	}
}
