package shell

import "testing"

func TestPowerShellTakesEachWordAsText(t *testing.T) {
	for word, want := range map[string]string{
		`C:\a\b.yaml`: `C:\a\b.yaml`, "--role=arn:aws:iam::1:role/x": "--role=arn:aws:iam::1:role/x", "-o": "-o",
		"@a": "'@a'", "a,b": "'a,b'", "-var.x": "'-var.x'", "$x": "'$x'", "a;b": "'a;b'", "–x": "'–x'", "": "''", "it's": "'it''s'", "’;x‘": "'’’;x‘‘'",
	} {
		if got := Join(word); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got, want := Command([]string{"A=dev"}, `C:\Program Files\x.exe`, "y"), `$env:A='dev'; & 'C:\Program Files\x.exe' y`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
