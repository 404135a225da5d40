package remote

import (
	"errors"
	"net/url"
	"strings"
)

// CutCredentials takes user:password@ off the start of an address that has lost its scheme.
func CutCredentials(address string) (user, password, rest string, err error) {
	at := strings.LastIndexByte(address, '@')
	if at < 0 {
		return "", "", address, nil
	}
	user, password, _ = strings.Cut(address[:at], ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	if userErr != nil || passwordErr != nil {
		return "", "", "", errors.New("a % in the address's user or password must be written %25")
	}
	return user, password, address[at+1:], nil
}
