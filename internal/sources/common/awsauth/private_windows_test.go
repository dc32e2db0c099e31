package awsauth_test

import "github.com/kube-cred/kube-cred/internal/sys"

func isPrivate(path string) bool { return sys.IsPrivate(path) }
