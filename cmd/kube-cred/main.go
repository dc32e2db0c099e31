// Command kube-cred is a Kubernetes exec credential plugin that asks kube-credd.
package main

import (
	"os"

	"github.com/kube-cred/kube-cred/internal/plugin"
)

func main() { os.Exit(plugin.Main(os.Args[1:])) }
