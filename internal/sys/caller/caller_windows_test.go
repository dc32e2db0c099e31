package caller

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestNamesIgnoreCase(t *testing.T) {
	c := New([]string{`=C:=C:\a`, "=ExitCode=1", "Aws_Profile=dev", "AWS_PROFILE=second", "tf_log=x", "build_id=1", "wt_session=1", "KubeConfig=", "Path=p"}, `C:\a`)
	c.Ignore([]string{"BUILD_*"})
	if got := c.Getenv("AWS_PROFILE"); got != "dev" {
		t.Errorf("the profile is %q", got)
	}
	if got, want := c.HelperEnv(), []string{"AWS_PROFILE=dev", "PATH=p"}; !slices.Equal(got, want) {
		t.Errorf("a helper is keyed on %q, want %q", got, want)
	}
	if got, want := c.ProgramEnv(), []string{"Aws_Profile=dev", "Path=p", `PWD=C:\a`}; !slices.Equal(got, want) {
		t.Errorf("a helper gets %q, want %q", got, want)
	}
	for profile, holds := range map[string]bool{"aws_profile=dev": true, "aws_profile=DEV": false} {
		if got := c.Trace().HoldsFor(New([]string{"PATH=p", profile, `=D:=D:\`}, `C:\a`)); got != holds {
			t.Errorf("with %s, holds = %v", profile, got)
		}
	}
}

func TestPathsStartFromTheCaller(t *testing.T) {
	c := New([]string{`UserProfile=E:\Users\a b`, `HOME=H:\`, `=F:=F:\left`}, `E:\work\module`)
	for path, want := range map[string]string{
		`x`: `E:\work\module\x`, `\x`: `E:\x`, `/x`: `E:\x`, `e:x`: `E:\work\module\x`, `f:x`: `F:\left\x`, `G:x`: `G:\x`,
		`~\x`: `E:\Users\a b\x`, `~/x`: `E:\Users\a b\x`, `~x`: `E:\work\module\~x`, `\\host\share\x`: `\\host\share\x`, `nul`: `NUL`, `/dev/null`: `NUL`,
	} {
		if got := c.Path(path); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	if got := c.HashiCorpPath("~/.vault-token"); got != `H:\.vault-token` {
		t.Errorf("Vault's token is at %s", got)
	}
	if got := New([]string{"HOMEDRIVE=N:", `HOMEPATH=\a`}, `C:\`).Home(); got != `N:\a` {
		t.Errorf("without USERPROFILE, the home is %s", got)
	}
}

func TestOwnDirectories(t *testing.T) {
	for want, environ := range map[string][]string{
		`R:\kube-cred L:\kube-cred\cache L:\kube-cred\state`:                                             {`AppData=R:\`, `LOCALAPPDATA=L:\`, "XDG_STATE_HOME=/home/a"},
		`X:\kube-cred Y:\kube-cred Z:\kube-cred`:                                                         {`APPDATA=R:\`, `XDG_CONFIG_HOME=X:\`, `XDG_CACHE_HOME=Y:\`, `XDG_STATE_HOME=Z:\`},
		`U:\AppData\Roaming\kube-cred U:\AppData\Local\kube-cred\cache U:\AppData\Local\kube-cred\state`: {`USERPROFILE=U:\`},
	} {
		c := New(environ, `C:\`)
		if got := c.ConfigDir() + " " + c.CacheDir() + " " + c.StateDir(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestProgramsAreFoundByTheCallersPathAndEndings(t *testing.T) {
	bin, work := t.TempDir(), t.TempDir()
	for _, path := range []string{bin + `\az`, bin + `\az.cmd`, bin + `\az.exe`, bin + `\az.js`, bin + `\v1.2.exe`, work + `\here.exe`} {
		write(t, path, "")
	}
	for _, row := range []struct{ endings, name, want string }{
		{"", "az", bin + `\az.exe`}, {".JS;.CMD;.EXE", "az", bin + `\az.cmd`}, {".BAT", "az", ""}, {".EXE", "az.cmd", bin + `\az.cmd`},
		{"", "v1.2", bin + `\v1.2.exe`}, {"", "here", ""}, {"", `.\here`, work + `\here.exe`}, {"", filepath.VolumeName(work) + "here", work + `\here.exe`},
	} {
		if got, _ := New([]string{`Path=.;;"` + bin + `"`, "PathExt=" + row.endings}, work).LookPath(row.name); got != row.want {
			t.Errorf("%s with %q is %q, want %q", row.name, row.endings, got, row.want)
		}
	}
}
