package roster

// Overheard reports whether a witness other than the node hears it alive, or, of a witness, whether it hears another.
func (r *Roster) Overheard(n *Node) bool {
	for witness, view := range r.views {
		if witness != n.Name && view[n.Identity()] {
			return true
		}
	}
	for id, alive := range r.views[n.Name] {
		if alive && id.Node != n.Name {
			return true
		}
	}
	return false
}
