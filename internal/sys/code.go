package sys

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"syscall"
)

// ReleaseCode unmaps the program's code, so that what ran only while its libraries
// loaded is no longer resident. The kernel maps again what is run. It does nothing
// where there is no /proc.
func ReleaseCode() {
	maps, _ := os.ReadFile("/proc/self/maps")
	here := reflect.ValueOf(ReleaseCode).Pointer()
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		var access, offset, device string
		var inode uint64
		_, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &access, &offset, &device, &inode)
		// Only pages that can be read again from the file: a packed program's have no
		// inode.
		if err == nil && access == "r-xp" && inode != 0 && start <= here && here < end {
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, start, end-start, syscall.MADV_DONTNEED)
		}
	}
}
