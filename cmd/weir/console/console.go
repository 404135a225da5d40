// Package console is the browser's side of weir serve: static files that use only the server's public routes.
package console

import (
	"embed"
	"encoding/json"
	"net/http"
	"path"

	"github.com/weir-cql/weir/lang"
)

//go:embed static
var files embed.FS

// Handler serves the page at / and the files that it loads.
func Handler() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /keywords.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// A client that has gone needs no answer.
		_ = json.NewEncoder(w).Encode(lang.Keywords())
	})
	routes.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, path.Join("static", r.URL.Path))
	})
	return routes
}
