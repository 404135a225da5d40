package weir

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weir-cql/weir/lang"
)

// parse reads a request's scripts, and holds a restricted one to the engine's Access.
func (e *Engine) parse(request Request) ([]Statement, error) {
	if !request.Restricted {
		return e.parseWith(request, e.ownParameter)
	}
	// The engine's own values are filled in only once it is known that they stand where nothing gives them back.
	own := map[string]bool{}
	statements, err := e.parseWith(request, func(name string) (string, bool) {
		own[name] = slices.Contains(e.config.Access.Parameters, name)
		return "1", own[name]
	})
	if d, placed := errors.AsType[*lang.Diagnostic](err); placed {
		for name, allowed := range own {
			if !allowed && d.Span.Source() == "${"+name+"}" {
				d.Hint = "a remote statement cannot read the server's environment; give the value with the request, as weir run --connect --param does, " +
					"or have the operator pass --allow-param " + name
			}
		}
	}
	for i := 0; i < len(statements) && err == nil && len(own) > 0; i++ {
		err = admitParameters(statements[i].Statement, own)
	}
	if err == nil && len(own) > 0 {
		statements, err = e.parseWith(request, e.ownParameter)
	}
	for _, statement := range statements {
		for _, at := range endpointsOf(statement.Statement) {
			err = cmp.Or(err, e.admitEndpoint(at, statement.Folder))
		}
	}
	return statements, err
}

func (e *Engine) parseWith(request Request, own func(string) (string, bool)) ([]Statement, error) {
	parser := scriptParser{parameters: func(name string) (string, bool) {
		if value, given := request.Parameters[name]; given {
			return value, true
		}
		return own(name)
	}}
	if parser.supplied = request.Included; request.Restricted {
		request.Scripts, parser.supplied = e.placeRestricted(request.Scripts), e.placeRestricted(request.Included)
		parser.admit = func(include *lang.Include, folder string) error {
			if len(usedParameters(include.Source(), request.Parameters)) < len(parametersIn(include.Source())) {
				return deny(include.Path, errOwnParameter)
			}
			return deny(include.Path, e.admitPath(include.Path.Text, folder))
		}
	}
	if err := parser.parseAll(request.Scripts); err != nil {
		return nil, err
	}
	return parser.statements, nil
}

// placeRestricted starts a script's relative paths in its own folder if that is allowed, and otherwise in the first that is.
func (e *Engine) placeRestricted(scripts []Script) (placed []Script) {
	for _, script := range scripts {
		if folders := e.config.Access.Folders; len(folders) > 0 && (script.Folder == "" || e.admitPath(".", script.Folder) != nil) {
			script.Folder = folders[0]
		}
		script.Folder = absolute("", script.Folder)
		placed = append(placed, script)
	}
	return placed
}
