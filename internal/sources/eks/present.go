package eks

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// textFields are the queries whose result is a string.
var textFields = []string{"status.token", "status.expirationTimestamp", "apiVersion", "kind"}

func (s *source) field() string { return strings.ReplaceAll(strings.TrimSpace(s.query), `"`, "") }

func (s *source) validateOutput() error {
	isText := slices.Contains(textFields, s.field())
	switch {
	case !isText && s.field() != "" && s.field() != "status":
		return fault.New(fault.Usage, fmt.Sprintf("--query %q is not supported: it takes a field's path, not JMESPath at large", s.query),
			"use status or one of "+strings.Join(textFields, ", ")+"; or pipe the JSON to jq")
	case !isText && s.output == "text":
		return fault.New(fault.Usage, "--output text needs a --query that names one string", "add --query status.token, or use --token-only")
	}
	return nil
}

// Present applies --query and --output.
func (s *source) Present(execCredential []byte) ([]byte, error) {
	if s.field() == "" {
		return execCredential, nil
	}
	value := json.RawMessage(execCredential)
	for name := range strings.SplitSeq(s.field(), ".") {
		var members map[string]json.RawMessage
		if json.Unmarshal(value, &members) != nil || members[name] == nil {
			return nil, fault.New(fault.Other, "the ExecCredential has no "+s.field(), "drop --query")
		}
		value = members[name]
	}
	var text string
	if s.output == "text" && json.Unmarshal(value, &text) == nil {
		value = []byte(text)
	}
	return append(value, '\n'), nil
}
