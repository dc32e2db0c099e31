package fakecloud

import (
	"encoding/json"
	"net/http"
)

// Object is a JSON reply, spelled out so that it shares no type with the code
// under test.
type Object map[string]any

// Reply sends JSON.
func Reply(w http.ResponseWriter, status int, body Object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// ReviewToken answers a TokenReview with the user name that verify returns.
func ReviewToken(w http.ResponseWriter, r *http.Request, verify func(token string) (string, error)) {
	var review struct{ Spec struct{ Token string } }
	if json.NewDecoder(r.Body).Decode(&review) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	user, err := verify(review.Spec.Token)
	Reply(w, http.StatusOK, Object{
		"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview",
		"status": Object{"authenticated": err == nil, "user": Object{"username": user}},
	})
}
