package plan

// GroupColumn is the column of the source's scans that has each row's selector group, or NoColumn.
func (s *Source) GroupColumn() int {
	if len(s.Groups) == 0 {
		return NoColumn
	}
	return len(s.Columns)
}
