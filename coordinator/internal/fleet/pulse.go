package fleet

// Pulse returns once it has had each lock that Run and the uplinks need. A store that hangs holds the first.
func (f *Fleet) Pulse() {
	f.writing.Lock()
	defer f.writing.Unlock()
	f.locked(func() {})
}
