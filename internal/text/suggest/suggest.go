// Package suggest finds what a mistyped word was meant to be.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxWord keeps the comparison quick, and a pasted token out of messages.
const maxWord = 64

// Closest returns the candidate that word most likely stands for.
func Closest(word string, candidates []string) (string, bool) {
	if word == "" || len(word) > maxWord {
		return "", false
	}
	word = strings.ToLower(word)
	best, bestDistance := "", min(len(word)/2, 2+len(word)/8)+1
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(word, lower)
		if len(word) >= 3 && strings.HasPrefix(lower, word) {
			distance = min(distance, 1)
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best, best != ""
}

// Hint returns "did you mean …?" with prefix before the word, or else otherwise.
func Hint(word string, candidates []string, prefix, otherwise string) string {
	if meant, ok := Closest(word, candidates); ok {
		return "did you mean " + prefix + meant + "?"
	}
	return otherwise
}

// Word returns a user's word for quoting in a message. One too long to be a
// name may be a secret in the wrong place, and is left out.
func Word(word string) string {
	if len(word) > maxWord {
		return "…"
	}
	return word
}
