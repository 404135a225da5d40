package server

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	sessionLife  = 12 * time.Hour
	mostSessions = 1000
)

// sessions are the browsers that have signed in, oldest first. They end with the process.
type sessions struct {
	mutex sync.Mutex
	open  []session
}

type session struct {
	token Token
	ends  time.Time
}

// cookieName differs by port, since a host's servers share its cookies.
func cookieName(r *http.Request) string { return "weir_session" + (&url.URL{Host: r.Host}).Port() }

// has reports whether a request's cookie counts. A change must also come with an Origin, which the guard has checked.
func (s *sessions) has(r *http.Request) bool {
	cookie, err := r.Cookie(cookieName(r))
	if err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead && r.Header.Get("Origin") == "" {
		return false
	}
	token, now := TokenOf(cookie.Value), time.Now()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.ContainsFunc(s.open, func(open session) bool { return open.token == token && now.Before(open.ends) })
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{Name: cookieName(r), Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:")})
	w.WriteHeader(http.StatusNoContent)
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) {
	if !s.hasToken(r) {
		refuse(w, http.StatusUnauthorized, "signing in needs the token itself")
		return
	}
	secret := NewSecret()
	s.sessions.mutex.Lock()
	defer s.sessions.mutex.Unlock()
	open := s.sessions.open
	s.sessions.open = append(open[max(len(open)+1-mostSessions, 0):], session{TokenOf(secret), time.Now().Add(sessionLife)})
	setCookie(w, r, secret, int(sessionLife.Seconds()))
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie(cookieName(r)); err == nil {
		token := TokenOf(cookie.Value)
		s.sessions.mutex.Lock()
		defer s.sessions.mutex.Unlock()
		s.sessions.open = slices.DeleteFunc(s.sessions.open, func(open session) bool { return open.token == token })
	}
	setCookie(w, r, "", -1)
}

//go:embed signin.html
var signInPage string

// serveSignIn answers 401 with a page that needs no other file, since those need the token too.
func serveSignIn(w http.ResponseWriter) {
	hashOf := func(tag string) string {
		_, rest, _ := strings.Cut(signInPage, "<"+tag+">")
		inline, _, _ := strings.Cut(rest, "</"+tag+">")
		// A browser hashes the text as it has parsed it.
		hash := sha256.Sum256([]byte(strings.ReplaceAll(inline, "\r\n", "\n")))
		return base64.StdEncoding.EncodeToString(hash[:])
	}
	w.Header().Set("Content-Security-Policy",
		fmt.Sprintf("default-src 'none'; script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data:; %s", hashOf("script"), hashOf("style"), containment))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusUnauthorized)
	// A client that has gone needs no page.
	_, _ = io.WriteString(w, signInPage)
}
