package weir

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/weir-cql/weir"

// layers lists the folders, each of which imports only those before it. The root package is ".".
var layers = []string{"lang", "planner", "runtime", "connectors", ".", "cmd"}

func layerOf(folder string) int {
	top, _, _ := strings.Cut(filepath.ToSlash(folder), "/")
	return slices.Index(layers, top)
}

func TestImportsGoOneWay(t *testing.T) {
	checked := 0
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if path == "bench" {
			return fs.SkipDir // It is a module of its own.
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		own := layerOf(filepath.Dir(path))
		if own < 0 {
			t.Errorf("%s is outside the folders for code", path)
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, imported := range file.Imports {
			folder, ours := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), module)
			if !ours {
				continue
			}
			checked++
			other := layerOf(filepath.Join(".", folder))
			if knowsPlans := layers[own] == "connectors" && layers[other] == "planner"; other > own || knowsPlans {
				t.Errorf("%s imports %s", path, imported.Path.Value)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
