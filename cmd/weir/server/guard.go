package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// contentPolicy lets a page load the server's own files and nothing else.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; " + containment

const containment = "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// guard lets through only requests for this server, from its own pages or none, with the token.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		front := r.URL.Path == "/" && r.Method == http.MethodGet
		// A link on another site may lead to the sign-in page, but to nothing more.
		linked := front && r.Header.Get("Sec-Fetch-Dest") == "document" && r.Header.Get("Origin") == ""
		switch {
		case !s.isOwnName(r.Host):
			refuse(w, http.StatusForbidden, "the Host header does not name this server; its operator can add a name with --name")
		case isForeign(r) && !linked:
			refuse(w, http.StatusForbidden, "requests from other origins are refused")
		case r.URL.Path == "/healthz" || !isForeign(r) && (s.hasToken(r) || s.sessions.has(r)):
			next.ServeHTTP(w, r)
		case front:
			header.Set("WWW-Authenticate", `Bearer realm="weir"`)
			serveSignIn(w)
		default:
			header.Set("WWW-Authenticate", `Bearer realm="weir"`)
			refuse(w, http.StatusUnauthorized, "the token is missing or wrong; send it in the header Authorization: Bearer TOKEN")
		}
	})
}

// isOwnName stops DNS rebinding, for which a page needs a name of its own. The port is free, since tunnels change it.
func (s *Server) isOwnName(hostPort string) bool {
	name := strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), ".")
	if address, err := netip.ParseAddr(name); err == nil && (address.IsLoopback() || s.config.Public) {
		return true
	}
	isName := func(own string) bool { return strings.EqualFold(own, name) }
	return isName("localhost") || slices.ContainsFunc(s.config.Names, isName) ||
		s.config.Certificate != nil && s.config.Certificate.Leaf.VerifyHostname(name) == nil
}

// isForeign reports whether a browser says that another origin's page made the request.
func isForeign(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return true
	}
	// Behind a proxy that ends TLS, the page's scheme is not the connection's.
	return slices.ContainsFunc(r.Header.Values("Origin"), func(origin string) bool {
		return !strings.EqualFold(origin, "https://"+r.Host) && (r.TLS != nil || !strings.EqualFold(origin, "http://"+r.Host))
	})
}

func (s *Server) hasToken(r *http.Request) bool {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && s.config.Token.accepts(strings.TrimSpace(secret))
}
