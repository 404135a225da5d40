// Package registrytest is a schema registry on loopback, for tests.
package registrytest

import (
	"encoding/binary"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

// Schema is what is registered. Avro has no Type.
type Schema struct {
	ID         int         `json:"id"`
	Text       string      `json:"schema"`
	Type       string      `json:"schemaType,omitempty"`
	References []Reference `json:"references,omitempty"`
}

// Reference is a version of a subject, under the name that a schema knows it by.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// Registry keeps schemas in memory.
type Registry struct {
	URL string
	// Status, unless it is 0, is the answer to every request.
	Status atomic.Int32
	// Login is the user and password of the last request.
	Login atomic.Pointer[string]

	mutex    sync.Mutex
	schemas  []Schema
	subjects map[string][]Schema
}

// New starts a registry that ends with the test.
func New(t testing.TB) *Registry {
	r := &Registry{subjects: map[string][]Schema{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /schemas/ids/{version}", func(w http.ResponseWriter, request *http.Request) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		serve(w, request, r.schemas)
	})
	routes.HandleFunc("GET /subjects/{subject}/versions/{version}", func(w http.ResponseWriter, request *http.Request) {
		serve(w, request, r.Versions(request.PathValue("subject")))
	})
	routes.HandleFunc("POST /subjects/{subject}/versions", func(w http.ResponseWriter, request *http.Request) {
		var s Schema
		if err := json.NewDecoder(request.Body).Decode(&s); err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]uint32{"id": binary.BigEndian.Uint32(r.Add(request.PathValue("subject"), s)[1:])})
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		user, password, _ := request.BasicAuth()
		r.Login.Store(new(user + ":" + password))
		if status := r.Status.Load(); status != 0 {
			w.WriteHeader(int(status))
		} else {
			routes.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

func serve(w http.ResponseWriter, request *http.Request, versions []Schema) {
	version, err := strconv.Atoi(request.PathValue("version"))
	if err != nil {
		version = len(versions)
	}
	if version < 1 || version > len(versions) {
		http.Error(w, `{"error_code":40401,"message":"not found"}`, http.StatusNotFound)
		return
	}
	_ = json.NewEncoder(w).Encode(versions[version-1])
}

// Add registers a schema, and returns the bytes that start its messages.
func (r *Registry) Add(subject string, s Schema) []byte {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s.ID = len(r.schemas) + 1
	r.schemas, r.subjects[subject] = append(r.schemas, s), append(r.subjects[subject], s)
	return slices.Clip(binary.BigEndian.AppendUint32([]byte{0}, uint32(s.ID)))
}

// Versions returns a subject's schemas, oldest first.
func (r *Registry) Versions(subject string) []Schema {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.subjects[subject]
}
