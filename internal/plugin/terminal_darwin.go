package plugin

import "syscall"

const getModes = syscall.TIOCGETA
