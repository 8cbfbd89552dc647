package slurmrest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

const newToken = `get one on the cluster with "scontrol token"`

var (
	errBadURL     = errors.New("the address of slurmrestd must be http://HOST:PORT, https://HOST or unix:/PATH")
	errNoToken    = errors.New("SLURM_JWT holds no token; " + newToken)
	errBadToken   = errors.New("SLURM_JWT is not a JSON web token; " + newToken)
	errNoDir      = errors.New("--wdir must give the job's directory on the cluster, as an absolute path")
	errUnknownJob = errors.New("the cluster does not know it; it never existed, or ended long ago (see sacct)")
)

// An outageError may pass if the request is tried again.
type outageError struct{ error }

func unreachable(server string, err error) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	return &outageError{fmt.Errorf("cannot reach slurmrestd at %s: %w", server, err)}
}

func notSlurm(server string, err error) error {
	return fmt.Errorf("%s does not answer as slurmrestd does: %w", server, err)
}

func noVersion(server string) error {
	return fmt.Errorf("%s offers no job API of v0.0.%d or later; it needs Slurm 22.05 or later, with that plugin in slurmrestd -s", server, oldestVersion)
}

func cannotFollow(id uint32, err error) error {
	if errors.Is(err, errUnknownJob) {
		return fmt.Errorf("cannot follow job %d: %w", id, err)
	}
	return fmt.Errorf("cannot follow job %d, which carries on (resume with gompi submit --attach %[1]d): %w", id, err)
}

// Slurm's error numbers.
const (
	slurmConnectionError = 1001
	slurmAuthError       = 1007
	slurmNoController    = 1800
	slurmInvalidJob      = 2017
	slurmHungUp          = 5005 // how 22.05's controller answers a token that it did not sign
)

// refusal returns the error in an answer, if it holds one.
func (c *Client) refusal(status int, answer []byte) error {
	var body struct {
		Errors []struct {
			Error       string `json:"error"`
			Description string `json:"description"`
			Number      int    `json:"error_number"`
			Code        int    `json:"error_code"`
		} `json:"errors"`
	}
	isJSON := json.Unmarshal(answer, &body) == nil
	if status == http.StatusOK && len(body.Errors) == 0 {
		return nil
	}
	if at, expired := c.token.expiredAt(); expired {
		return fmt.Errorf("the token in SLURM_JWT expired at %s; %s", at.Format(time.RFC3339), newToken)
	}
	var reasons []string
	var numbers []int
	for _, e := range body.Errors {
		reasons, numbers = append(reasons, e.Error, e.Description), append(numbers, cmp.Or(e.Number, e.Code))
	}
	if !isJSON {
		reasons = []string{fmt.Sprintf("%.200s", answer)}
	}
	reasons = slices.Compact(slices.DeleteFunc(reasons, func(r string) bool { return r == "" }))
	reason := strings.Join(strings.FieldsFunc(strings.Join(reasons, ": "), func(r rune) bool { return !unicode.IsGraphic(r) }), " ")
	err := fmt.Errorf("%s answered %d: %s", c.server, status, cmp.Or(reason, http.StatusText(status)))
	switch {
	case status == http.StatusUnauthorized || status == http.StatusNetworkAuthenticationRequired ||
		slices.Contains(numbers, slurmAuthError) || slices.Contains(numbers, slurmHungUp):
		return fmt.Errorf("the cluster refused the token in SLURM_JWT (%w); %s", err, newToken)
	case slices.Contains(numbers, slurmInvalidJob):
		return errUnknownJob
	case status > http.StatusNotImplemented || slices.Contains(numbers, slurmConnectionError) || slices.Contains(numbers, slurmNoController):
		return &outageError{err}
	}
	return err
}
