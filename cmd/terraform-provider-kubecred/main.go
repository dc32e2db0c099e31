// Command terraform-provider-kubecred brings kube-cred and kube-credd to a
// Terraform run, in its own package.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/kube-cred/kube-cred/internal/provider"
)

func main() {
	if err := provider.Serve(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "terraform-provider-kubecred:", err)
		os.Exit(1)
	}
}
