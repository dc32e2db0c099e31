// Relay stands in for any helper program. It sends its arguments to
// the test at RELAY_URL, and prints the answer: to stderr, if that is a failure.
package main

import (
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
)

func main() {
	direct := http.Client{Transport: &http.Transport{}} // with no proxy
	resp, err := direct.PostForm(os.Getenv("RELAY_URL"), url.Values{"args": os.Args[1:]})
	if err != nil {
		log.Fatal(err)
	}
	answer, _ := io.ReadAll(resp.Body)
	if resp.Body.Close(); resp.StatusCode != http.StatusOK {
		log.Fatalf("%s", answer)
	}
	_, _ = os.Stdout.Write(answer)
}
