// Package realtest tests facts and steps against real systemd, Docker, firewalls and package managers.
//
// Its tests have the build tag "real". They boot containers of the lab's node image, copy this package's test binary
// in, and run there: nothing acts on the machine that "go test" was started on.
package realtest
