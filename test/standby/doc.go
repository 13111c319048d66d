// Package standby tests two daemons on a real etcd, with process nodes.
package standby
