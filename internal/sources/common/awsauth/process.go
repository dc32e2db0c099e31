package awsauth

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/google/shlex"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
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
	argv, err := splitCommand(command)
	if err != nil || len(argv) == 0 {
		return nil, p.invalid("has a credential_process with an unclosed quote")
	}
	return process{cfg.caller, p.name, argv}, nil
}

// splitWords splits a section's name as the CLI does: like a shell, but with no comments.
func splitWords(text string) ([]string, error) {
	words, err := shlex.Split(strings.ReplaceAll(text, "#", "\x00"))
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], "\x00", "#")
	}
	return words, err
}

func (p process) String() string { return "the credential_process of profile " + p.profile }

// identify adds nothing of the program: its answer is what counts.
func (p process) identify(login *sources.Inputs) { login.Add("process") }

func (p process) keys(_ context.Context, answer sources.Login) (Keys, error) { return KeysOf(answer) }

func (p process) helper() *sources.Helper {
	helper := &sources.Helper{Command: p.argv, Hint: p.hint(), Prompts: true, Parse: p.parse}
	program, _ := p.caller.LookPath(p.argv[0])
	helper.Inputs.Add(program)
	helper.Inputs.Add(p.argv...)
	for _, arg := range p.argv[1:] {
		if !filepath.IsAbs(arg) && p.caller.Exists(arg) { // even where the directory is ignored, this names another file in another
			helper.Inputs.Add(p.caller.Path(arg))
		}
	}
	helper.Inputs.AddHelper(p.caller)
	return helper
}

func (p process) hint() string {
	return fault.LoginHint + ", where " + p.String() + " can prompt and say what is wrong"
}

func (p process) parse(output []byte) (sources.Login, error) {
	var reply struct {
		Version                                    int
		AccessKeyID, SecretAccessKey, SessionToken string
		Expiration                                 string
	}
	err := json.Unmarshal(output, &reply)
	expires, ok := parseTime(reply.Expiration)
	if err != nil || !ok || reply.Version != 1 || reply.AccessKeyID == "" || reply.SecretAccessKey == "" {
		return sources.Login{}, fault.New(fault.Other, p.String()+" did not print JSON with Version 1, AccessKeyId, SecretAccessKey and, if any, an ISO 8601 Expiration",
			"run it by hand to see what it says; its output may be secret, so it is not shown here")
	}
	keys := Keys{ID: reply.AccessKeyID, Secret: reply.SecretAccessKey, SessionToken: reply.SessionToken, Expires: expires, Subject: "keys from " + filepath.Base(p.argv[0])}
	if err := keys.checkUnexpired(p); err != nil {
		return sources.Login{}, err
	}
	return keys.Login()
}
