//go:build unix

package shell

// Continuation ends a line of a command that goes on.
const Continuation = `\`

var local = posix
