package testbed

import (
	"os"
	"testing"

	"golang.org/x/sys/windows"
)

// UnderWine reports whether this is Wine, and not Windows.
func UnderWine() bool {
	return windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() == nil
}

// SkipUnderWine leaves the test to Windows, since Wine cannot do what is named.
func SkipUnderWine(tb testing.TB, cannot string) {
	tb.Helper()
	if UnderWine() {
		tb.Skip(WineCannot + cannot)
	}
}

// NeedThrowawayAccount skips a test that changes the account's Credential Manager or
// registry, unless that is Wine's or a hosted runner's.
func NeedThrowawayAccount(tb testing.TB) {
	tb.Helper()
	if !UnderWine() && os.Getenv("RUNNER_ENVIRONMENT") != "github-hosted" {
		tb.Skip("it would change a real user's account")
	}
	takeTurn(tb, "account")
}
