package server

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// TokenFile is where a state folder has the hash of the token that the server made.
const TokenFile = "token.sha256"

// Token is the hash of the secret that clients present.
type Token [sha256.Size]byte

// TokenOf hashes a secret.
func TokenOf(secret string) Token { return sha256.Sum256([]byte(secret)) }

func (t Token) accepts(secret string) bool {
	presented := TokenOf(secret)
	return subtle.ConstantTimeCompare(t[:], presented[:]) == 1
}

// NewSecret makes a secret of 130 random bits.
func NewSecret() string { return rand.Text() }

// ReadToken returns the token that a state folder keeps, if it has one.
func ReadToken(folder string) (token Token, found bool, err error) {
	path := filepath.Join(folder, TokenFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return token, false, nil
	} else if err != nil {
		return token, false, err
	}
	hash, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(hash) != len(token) {
		return token, false, fmt.Errorf("%s is damaged; delete it, and the server makes a new token", path)
	}
	return Token(hash), true, nil
}

// Keep stores the token in a state folder, whole or not at all.
func (t Token) Keep(folder string) error {
	path := filepath.Join(folder, TokenFile)
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.WriteString(hex.EncodeToString(t[:]) + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
