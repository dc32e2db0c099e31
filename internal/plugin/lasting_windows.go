package plugin

import (
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/rundir"
)

// Windows neither replaces nor removes a running program. So a process that
// outlives its call runs from a spare copy, and an upgrade finds nothing in use.
const (
	sparePrefix = "program-"
	spareName   = `\kube-credd.exe`
	// originName holds the path of the program that a spare was copied from.
	originName = `\origin`
	// spareLife is how long after its last start a spare that is not running stays.
	spareLife = time.Hour
)

// lastingProgram finds a kube-credd for a process that outlives this call.
func lastingProgram() (string, error) { return FindProgram("kube-credd") }

// spareOf returns the program's copy, or the program if none can be made.
func spareOf(program string) string {
	home := ipc.OwnDir()
	info, err := os.Stat(program)
	if err != nil || strings.EqualFold(ipc.Dir(ipc.Dir(program)), home) || ipc.MakePrivateDir(home) != nil {
		return program
	}
	dir := home + `\` + sparePrefix + strconv.FormatInt(info.Size(), 36) + "-" + strconv.FormatInt(info.ModTime().UnixNano(), 36)
	_ = os.Chtimes(dir, time.Now(), time.Now())
	removeOldSpares(home)
	if _ = os.Mkdir(dir, 0o700); !isProgram(dir + spareName) {
		copyProgram(program, dir, dir+spareName)
	}
	// A run's program is not watched, since `terraform init` unpacks the same release over and over.
	if noted, _ := os.ReadFile(dir + originName); string(noted) != program && rundir.Own() == "" {
		_ = os.WriteFile(dir+originName, []byte(program), 0o600)
	}
	return dir + spareName
}

func removeOldSpares(home string) {
	entries, _ := os.ReadDir(home)
	for _, entry := range entries {
		dir := home + `\` + entry.Name()
		if info, err := os.Stat(dir); err == nil && strings.HasPrefix(entry.Name(), sparePrefix) && time.Since(info.ModTime()) > spareLife {
			if _ = os.Remove(dir + spareName); !isProgram(dir + spareName) { // one that runs cannot be removed
				_ = os.RemoveAll(dir)
			}
		}
	}
}

// InstalledProgram returns the file that an upgrade of this running program replaces.
func InstalledProgram() (string, error) {
	self, err := os.Executable()
	if origin, unknown := os.ReadFile(ipc.Dir(self) + originName); unknown == nil && strings.Contains(self, `\`+sparePrefix) {
		return string(origin), nil
	}
	return self, err
}
