package testbed

import (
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
