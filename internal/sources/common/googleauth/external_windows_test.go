package googleauth_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestAnExecutableThatIsABatchFileGetsOnlyText(t *testing.T) {
	t.Setenv("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1") // the library reads its own process
	s := newShell(t)
	script := testbed.WriteScript(t, s.home+`\token`, "", fmt.Sprintf(
		`echo {"version":1,"success":true,"token_type":"urn:ietf:params:oauth:token-type:jwt","id_token":%q,"expiration_time":4102444800}`, s.google.SubjectToken("ci")))
	run := func(argument string) error {
		s.write(adcFile, s.google.ExternalFile(fmt.Sprintf(`{"executable":{"command":%q}}`, script+" "+argument), ""))
		_, err := s.token()
		return err
	}
	if err := run("--audience=a"); err != nil {
		t.Errorf("a plain argument: %v", err)
	}
	err := run("x&echo>" + s.home + `\ran`)
	if _, missing := os.Stat(s.home + `\ran`); !fault.Is(err, fault.Usage) || missing == nil {
		t.Errorf("an argument with & was not refused, or ran: %v", err)
	}
}
