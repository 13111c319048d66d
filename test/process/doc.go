// Package process has the end-to-end tests on process nodes: the real programs, on loopback, with no root.
package process
