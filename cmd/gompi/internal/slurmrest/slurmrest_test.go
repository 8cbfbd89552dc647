package slurmrest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// The real server is in test/e2e/submit; these tests cover what it cannot be made to do.

var testToken = "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"sun":"me"}`)) + ".c2ln"

func TestOutcomeInEachVersion(t *testing.T) {
	for text, want := range map[string]Outcome{
		`{"job_state":"RUNNING","exit_code":0}`:                                          {},
		`{"job_state":"COMPLETED","exit_code":0}`:                                        {"COMPLETED", 0},
		`{"job_state":"FAILED","exit_code":10752}`:                                       {"FAILED", 42},
		`{"job_state":"CANCELLED","exit_code":15}`:                                       {"CANCELLED", 143},
		`{"job_state":"TIMEOUT","exit_code":0}`:                                          {"TIMEOUT", 1},
		`{"job_state":"FAILED","exit_code":{"set":true,"number":768}}`:                   {"FAILED", 3},
		`{"job_state":["FAILED","COMPLETING"],"exit_code":{"return_code":{"set":true}}}`: {},
		`{"job_state":["FAILED"],"exit_code":{"return_code":{"set":true,"number":42},"signal":{"id":{"set":false,"number":7}}}}`:   {"FAILED", 42},
		`{"job_state":["CANCELLED"],"exit_code":{"return_code":{"set":false,"number":0},"signal":{"id":{"set":true,"number":9}}}}`: {"CANCELLED", 137},
	} {
		var job jobState
		if err := json.Unmarshal([]byte(text), &job); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got, _ := job.outcome(); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestWaitOutlastsAnOutage(t *testing.T) {
	var polls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/openapi/v3":
			fmt.Fprint(w, `{"paths":{"/slurm/v0.0.41/job/submit":{},"/slurm/v0.0.100/job/submit":{},"/slurm/v0.0.101/ping":{}}}`)
		case r.URL.Path != "/slurm/v0.0.100/job/7":
			http.NotFound(w, r)
		case polls.Add(1) == 1:
			w.WriteHeader(http.StatusBadGateway)
		default:
			fmt.Fprint(w, `{"jobs":[{"job_state":"FAILED","exit_code":512}]}`)
		}
	}))
	defer server.Close()
	client, err := Dial(t.Context(), server.URL+"/", "SLURM_JWT="+testToken+"\n")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := client.Wait(t.Context(), 7, func(string) {}); err != nil || got.Code != 2 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestDialRefuses(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the token followed a redirect") }))
	defer elsewhere.Close()
	text := func(body string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	for want, handler := range map[string]http.Handler{
		"answered 302":                    http.RedirectHandler(elsewhere.URL, http.StatusFound),
		"does not answer as slurmrestd":   text("<html>"),
		"offers no job API of v0.0.38 or": text(`{"paths":{"/slurm/v0.0.37/job/submit":{}}}`),
	} {
		server := httptest.NewServer(handler)
		if _, err := Dial(t.Context(), server.URL, testToken); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		server.Close()
	}
	if _, err := Dial(t.Context(), "host:6820", testToken); err == nil || !strings.Contains(err.Error(), "http://HOST:PORT") {
		t.Errorf("with no scheme: %v", err)
	}
}

func TestCheck(t *testing.T) {
	for want, job := range map[string]Job{
		"absolute path":          {Argv: []string{"a"}, Dir: "run"},
		"not UTF-8":              {Argv: []string{"a", "\xff"}, Dir: "/"},
		"the name of a variable": {Argv: []string{"a"}, Dir: "/", Env: []string{"-n=1"}},
	} {
		if err := job.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
