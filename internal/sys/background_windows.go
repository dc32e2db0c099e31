package sys

// EnterBackground prepares a process that the plugin started there. It has
// inherited no stray handle, and runs from a copy that nobody replaces.
func EnterBackground() {}

// NoCoreFile keeps a crash from writing every secret to disk. Go's runtime has
// already turned Windows' error reports off.
func NoCoreFile() {}
