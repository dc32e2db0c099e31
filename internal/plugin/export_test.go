package plugin

func StaysInPlugin(args []string) bool { return asksForCredential(firstWord(args)) }
