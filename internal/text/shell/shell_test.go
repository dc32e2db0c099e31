package shell

import "testing"

func TestSavedTextIsQuotedAlikeOnEverySystem(t *testing.T) {
	if got, want := POSIX("a@b,c", `C:\x`, "it's", ""), `a@b,c 'C:\x' 'it'\''s' ''`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := posix.command([]string{"A=b c"}, []string{"/my bin/x", "y"}), `A='b c' '/my bin/x' y`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
