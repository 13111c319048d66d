package daemon

// Pulse returns unless the daemon is wedged. No lock that it takes is held across a call to a cloud or a node.
func (d *Daemon) Pulse() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fleet.Pulse()
}
