// Package limits gives the real programs files that are past the limits of docs/limits.md, under a cap on their memory.
package limits
