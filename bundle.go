package weir

// Bundle makes a request that needs nothing more from this machine: it has the scripts' included files, and the values of
// the parameters that they use. A parameter without one is left for the engine to fill in, or to miss.
func Bundle(parameters func(name string) (string, bool), scripts ...Script) (Request, error) {
	request := Request{Parameters: map[string]string{}}
	parser := scriptParser{parameters: func(name string) (string, bool) {
		value, found := parameters(name)
		if !found {
			return "1", true
		}
		request.Parameters[name] = value
		return value, true
	}}
	if parser.parseAll(scripts) != nil {
		// The first fault may be a missing parameter.
		return request, (&scriptParser{parameters: parameters}).parseAll(scripts)
	}
	portable := func(scripts []Script) (moved []Script) {
		for _, script := range scripts {
			moved = append(moved, Script{script.Name, script.Text, absolute("", script.Folder)})
		}
		return moved
	}
	request.Scripts, request.Included = portable(scripts), portable(parser.included)
	return request, nil
}

func (p *scriptParser) parseAll(scripts []Script) error {
	for _, script := range scripts {
		if err := p.parse(script, nil); err != nil {
			return err
		}
	}
	return nil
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
