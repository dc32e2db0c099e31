package inifile

import (
	"maps"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	plain := map[string]string{"key": "one", "other": "two"}
	for name, row := range map[string]struct {
		text string
		want map[string]string
	}{
		"CRLF and trailing spaces":   {"[a]  \r\nkey = one \r\n\r\nother=two\r\n", plain},
		"CR alone":                   {"[a]\rkey = one\rother=two", plain},
		"colons and capitals":        {"[a]\nKEY: one\nOther : two", plain},
		"all indented alike":         {"  [a]\n\tkey = one\n\tother = two", plain},
		"comments":                   {"# x\n[a] ; y\nkey = one\n  ; z\nother = two", plain},
		"inherited":                  {"[DEFAULT]\nkey = zero\nother = two\n[a]\nkey = one", plain},
		"a value keeps what it has":  {"[a]\nkey = \"x=y\" # z", map[string]string{"key": `"x=y" # z`}},
		"deeper lines continue one":  {"[a]\nsts =\n  url = x\n  b = y\nkey = one", map[string]string{"sts": "\nurl = x\nb = y", "key": "one"}},
		"default is a plain section": {"[default]\nother = two\n[a]\nkey = one", map[string]string{"key": "one"}},
	} {
		t.Run(name, func(t *testing.T) {
			file, err := Parse(row.text)
			if err != nil || !maps.Equal(file.Section("a"), row.want) {
				t.Errorf("got %q, %v; want %q", file.Section("a"), err, row.want)
			}
		})
	}
}

func TestErrorsGiveTheLineAndNotItsText(t *testing.T) {
	for _, text := range []string{"\n\nk = hunter2", "[a]\nk = v\nhunter2", "[a]\nk = v\nK = hunter2", "[hunter2]\n\n[hunter2]"} {
		if _, err := Parse(text); err == nil || !strings.HasPrefix(err.Error(), "line 3 ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: err = %v", text, err)
		}
	}
}
