package main

type replCommand struct{ runFlags }

func (c *replCommand) Run() error {
	scripts, err := readScripts([]string{"-"})
	if err != nil {
		return err
	}
	return c.run(scripts)
}
