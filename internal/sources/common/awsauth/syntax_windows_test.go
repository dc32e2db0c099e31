package awsauth

import (
	"slices"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// The values are those of botocore's compat_shell_split and Python's ntpath.expandvars.

func TestACommandIsSplitAsByTheCLI(t *testing.T) {
	for command, want := range map[string][]string{
		`"C:\Program Files\x.exe" \\host\a\ b`: {`C:\Program Files\x.exe`, `\\host\a\`, "b"},
		"a\t 'b c' #d":                         {"a", "'b", "c'", "#d"},
		`a "" "b""c" d\"e "f\\" g\\\"`:         {"a", "", "bc", `d"e`, `f\`, `g\"`},
		`a "b\"`:                               nil,
	} {
		if got, err := splitCommand(command); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: %q, %v", command, got, err)
		}
	}
}

func TestAFilesNameIsExpandedAsByTheCLI(t *testing.T) {
	c := caller.New([]string{`Dir=C:\d`}, `C:\`)
	for path, want := range map[string]string{
		`%DIR%\a`: `C:\d\a`, `$DIR\a`: `C:\d\a`, `${DIR}a`: `C:\da`, `\\host\c$\$x\%y%`: `\\host\c$\$x\%y%`, `%%$$'%DIR%'`: `%$'%DIR%'`,
	} {
		if got := expandVariables(c, path); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}
