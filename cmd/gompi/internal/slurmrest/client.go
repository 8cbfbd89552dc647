// Package slurmrest is a small client of slurmrestd. Dial finds the newest API
// version that the server offers; the client then submits a batch job that runs
// "srun --mpi=gompi", follows it to its exit code, or cancels it.
//
// It copies no files and fetches no output: slurmrestd offers neither.
package slurmrest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// oldestVersion is N in the oldest API, v0.0.N, that the client speaks: Slurm 22.05's newest.
	oldestVersion = 38
	// maxResponse is the size past which an answer is refused. The largest, the
	// description of the API, takes a few megabytes.
	maxResponse = 64 << 20
	requestTime = time.Minute
)

// A Client talks to one slurmrestd as one user.
type Client struct {
	http    *http.Client
	server  string // for messages
	base    string
	token   token
	version int
}

// Dial connects to server, an http:// or https:// URL or unix:PATH, with a JSON web token.
func Dial(ctx context.Context, server, jwt string) (*Client, error) {
	u, err := url.Parse(server)
	if err != nil || !isServer(u) {
		return nil, errBadURL
	}
	c := &Client{server: u.Redacted(), base: strings.TrimSuffix(server, "/"), http: &http.Client{
		Timeout: requestTime,
		// A redirect would carry the token to another server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if u.Scheme == "unix" {
		c.base = "http://localhost"
		c.http.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", u.Path)
		}}
	}
	c.token, err = parseToken(jwt)
	if err != nil {
		return nil, err
	}
	var api struct {
		Paths map[string]struct{} `json:"paths"`
	}
	if err := c.call(ctx, http.MethodGet, "/openapi/v3", nil, &api); err != nil {
		return nil, err
	}
	for path := range api.Paths {
		var version int
		if _, err := fmt.Sscanf(path, "/slurm/v0.0.%d/job/submit", &version); err == nil {
			c.version = max(c.version, version)
		}
	}
	if c.version < oldestVersion {
		return nil, noVersion(c.server)
	}
	return c, nil
}

func isServer(u *url.URL) bool {
	return u.Scheme == "unix" && u.Path != "" || (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

func (c *Client) path(tail string) string { return fmt.Sprintf("/slurm/v0.0.%d/%s", c.version, tail) }

// call sends request, unless it is nil, and decodes the answer into response.
func (c *Client) call(ctx context.Context, method, path string, request *submission, response any) error {
	var body []byte
	if request != nil {
		var err error
		body, err = json.Marshal(request)
		if err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Close = true // slurmrestd drops a connection after an error without saying so
	req.Header.Set("Accept", "application/json")
	req.Header.Set("X-SLURM-USER-TOKEN", c.token.text)
	if c.token.User != "" {
		req.Header.Set("X-SLURM-USER-NAME", c.token.User)
	}
	if request != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return unreachable(c.server, err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxResponse))
	if err != nil {
		return unreachable(c.server, err)
	}
	if err := c.refusal(resp.StatusCode, answer); err != nil {
		return err
	}
	if err := json.Unmarshal(answer, response); err != nil {
		return notSlurm(c.server, err)
	}
	return nil
}
