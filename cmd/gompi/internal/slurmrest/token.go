package slurmrest

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

// A token is a JSON web token. Its claims are read, unverified, only to name
// the user and to explain a refusal; the cluster decides whether it is good.
type token struct {
	text   string
	User   string  `json:"sun"`
	Expiry float64 `json:"exp"`
}

func parseToken(text string) (token, error) {
	// "scontrol token" prints the assignment, which is easily pasted whole.
	t := token{text: strings.TrimPrefix(strings.TrimSpace(text), "SLURM_JWT=")}
	if t.text == "" {
		return t, errNoToken
	}
	parts := strings.Split(t.text, ".")
	if len(parts) != 3 {
		return t, errBadToken
	}
	claims, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(claims, &t) != nil {
		return t, errBadToken
	}
	return t, nil
}

func (t token) expiredAt() (time.Time, bool) {
	at := time.Unix(int64(t.Expiry), 0)
	return at, t.Expiry != 0 && !time.Now().Before(at)
}
