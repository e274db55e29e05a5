// Package clienttest tests the Go client against real nodes.
//
// These tests stand apart from pkg/client because go mod tidy follows the tests of every package
// that a program imports. There, they would put the server's modules in each user's go.sum.
package clienttest
