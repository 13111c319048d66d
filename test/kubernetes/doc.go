// Package kubernetes tests the recipe kubernetes with real Kubernetes, on docker nodes and in the lab's cloud. "make test-kubernetes" runs it.
package kubernetes
