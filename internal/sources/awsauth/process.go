package awsauth

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/google/shlex"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// process is a profile's credential_process.
type process struct {
	caller  *caller.Caller
	profile string
	argv    []string
}

func (cfg *Config) process(p profile) (provider, error) {
	command := p.get("credential_process")
	if command == "" {
		return nil, nil
	}
	argv, err := splitWords(command)
	if err != nil || len(argv) == 0 {
		return nil, p.invalid("has a credential_process with an unclosed quote")
	}
	return process{cfg.caller, p.name, argv}, nil
}

// splitWords splits as the CLI does: like a shell, but with no comments.
func splitWords(text string) ([]string, error) {
	words, err := shlex.Split(strings.ReplaceAll(text, "#", "\x00"))
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], "\x00", "#")
	}
	return words, err
}

func (p process) String() string { return "the credential_process of profile " + p.profile }

func (p process) identify(login *sources.Inputs) {
	program, _ := p.caller.LookPath(p.argv[0])
	login.Add("process", program)
	login.Add(p.argv...)
	for _, arg := range p.argv[1:] {
		if !filepath.IsAbs(arg) && p.caller.Exists(arg) { // the same words name another file in another directory
			login.Add(p.caller.Path(arg))
		}
	}
	login.AddHelper(p.caller)
}

func (p process) keys(ctx context.Context) (Keys, error) {
	hint := "run " + p.String() + " by hand to see what it says; its output may be secret, so it is not shown here"
	output, err := p.caller.RunHelper(ctx, p.argv, nil, hint)
	if err != nil {
		return Keys{}, err
	}
	var reply struct {
		Version                                    int
		AccessKeyID, SecretAccessKey, SessionToken string
		Expiration                                 string
	}
	err = json.Unmarshal(output, &reply)
	expires, ok := parseTime(reply.Expiration)
	if err != nil || !ok || reply.Version != 1 || reply.AccessKeyID == "" || reply.SecretAccessKey == "" {
		return Keys{}, fault.New(fault.Other, p.String()+" did not print JSON with Version 1, AccessKeyId, SecretAccessKey and, if any, an ISO 8601 Expiration", hint)
	}
	return Keys{ID: reply.AccessKeyID, Secret: reply.SecretAccessKey, SessionToken: reply.SessionToken, Expires: expires, Subject: "keys from " + filepath.Base(p.argv[0])}, nil
}
