package weir

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir-cql/weir/lang"
)

// Script is some statements.
type Script struct {
	// Name is what messages call it.
	Name string `json:"name"`
	Text string `json:"text"`
	// Folder is where its relative paths start; the default is the working directory.
	Folder string `json:"-"`
}

// ReadScript reads a script from a file.
func ReadScript(path string) (Script, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	return Script{Name: path, Text: string(text), Folder: filepath.Dir(path)}, err
}

// Statement is a parsed statement, with the folder of its script.
type Statement struct {
	lang.Statement
	Folder string
}

// maxIncludes is far above what a project needs, and stops files that each include the next twice.
const maxIncludes = 1000

// Parse reads scripts, and puts the statements of each INCLUDE in its place. If any statement moves
// time, the session is on the virtual clock from here on.
func (s *Session) Parse(scripts ...Script) ([]Statement, error) {
	parser := scriptParser{parameters: s.options.Parameters}
	if err := parser.parseAll(scripts); err != nil {
		return nil, err
	}
	s.noteClock(parser.statements)
	return parser.statements, nil
}

func (s *Session) noteClock(statements []Statement) {
	if slices.ContainsFunc(statements, Statement.advances) {
		s.clock.makeVirtual()
	}
}

func (s Statement) advances() bool {
	_, advances := s.Statement.(*lang.Advance)
	return advances
}

type scriptParser struct {
	parameters func(string) (string, bool)
	statements []Statement
	includes   int
	// supplied are taken in turn in place of files, and included are the files that have been read.
	supplied, included []Script
	// admit, if set, may refuse an INCLUDE.
	admit func(include *lang.Include, folder string) error
}

func (p *scriptParser) parse(script Script, including []string) error {
	statements, err := lang.Parse(&lang.File{Name: script.Name, Text: script.Text}, p.parameters)
	if err != nil {
		return err
	}
	including = append(including, absolute("", script.Name))
	for _, statement := range statements {
		if advance, ok := statement.(*lang.Advance); ok && advance.Then != nil {
			p.statements = append(p.statements, Statement{advance, script.Folder})
			statement = advance.Then
		}
		if include, ok := statement.(*lang.Include); !ok {
			p.statements = append(p.statements, Statement{statement, script.Folder})
		} else if err := p.include(include, script.Folder, including); err != nil {
			return err
		}
	}
	return nil
}

func (p *scriptParser) include(include *lang.Include, folder string, including []string) error {
	if p.includes++; p.includes > maxIncludes {
		return lang.ErrorAt(include.Path, "the script includes more than %d files", maxIncludes)
	} else if p.includes <= len(p.supplied) {
		return p.parse(p.supplied[p.includes-1], including)
	}
	if p.admit != nil {
		if err := p.admit(include, folder); err != nil {
			return err
		}
	}
	path := include.Path.Text
	if !filepath.IsAbs(path) {
		path = filepath.Join(folder, path)
	}
	if slices.Contains(including, absolute("", path)) {
		return lang.ErrorAt(include.Path, "%s includes itself", path)
	}
	script, err := ReadScript(path)
	if err != nil {
		return lang.ErrorAt(include.Path, "%v", err)
	}
	p.included = append(p.included, script)
	return p.parse(script, including)
}

func (p *scriptParser) parseAll(scripts []Script) error {
	for _, script := range scripts {
		if err := p.parse(script, nil); err != nil {
			return err
		}
	}
	return nil
}
