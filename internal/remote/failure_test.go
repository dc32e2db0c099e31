package remote

import (
	"strings"
	"testing"
)

func TestARefusedConnectionAsksWhetherTheServerRuns(t *testing.T) {
	err := refusal(t)
	if hint := Unreachable("Vault", err, "").Hint; !strings.Contains(hint, "is running") {
		t.Errorf("the hint for %v is %q", err, hint)
	}
}
