package pemtext_test

import (
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
)

func TestPEMAsItEndsUpInSecrets(t *testing.T) {
	ca := testbed.NewCA(t).PEM
	block, _ := pem.Decode([]byte(ca))
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for name, text := range map[string]string{
		"CRLF and a byte order mark": "\ufeff" + strings.ReplaceAll(ca, "\n", "\r\n"),
		"escaped breaks":             strings.ReplaceAll(ca, "\n", `\n`),
		"escaped twice":              strings.ReplaceAll(ca, "\n", `\\n`),
		"a JSON string":              strconv.Quote(ca),
		"an unquoted shell variable": strings.ReplaceAll(ca, "\n", " "),
		"one line":                   strings.ReplaceAll(ca, "\n", ""),
		"base64 twice":               encode(encode(ca) + "\n"),
		"quoted base64":              strconv.Quote(encode(ca)),
		"no armour":                  encode(string(block.Bytes)),
	} {
		if got, _ := pemtext.CA(text); got != ca {
			t.Errorf("%s is not read: %s", name, pemtext.Problem(text))
		}
	}
	for want, text := range map[string]string{
		"cut off":        ca[:len(ca)/2],
		"are not base64": strings.Replace(ca, "\nM", "\n…", 1),
		"a line is lost": strings.Join(slices.Delete(strings.Split(ca, "\n"), 2, 3), "\n"),
		"no -----BEGIN":  "/etc/kubernetes/ca.crt",
		"no certificate": testbed.NewCA(t).Issue(t, "user").Key,
	} {
		if _, ok := pemtext.CA(text); ok || !strings.Contains(pemtext.Problem(text), want) {
			t.Errorf("want a refusal with %q, got %q", want, pemtext.Problem(text))
		}
	}
}
