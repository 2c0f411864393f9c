package config

// setReadOnly takes a read_only that the user has written out. Only an explicit false lets a replica be written to.
func (s *Source) setReadOnly(value string) (readOnly bool, err error) {
	readOnly, err = parseBool(value)
	s.WritesReplica = !readOnly
	return readOnly, err
}

// SparesReplica reports whether the pipeline writes to a source, and must not if that is a replica.
func (p Pipeline) SparesReplica(source Source) bool {
	return !source.ReadOnly && !source.WritesReplica && !p.TwoWay.On()
}
