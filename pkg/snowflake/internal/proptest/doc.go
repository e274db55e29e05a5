// Package proptest holds the property tests of package snowflake. They stand apart so that a program
// that imports snowflake does not get the property testing module in its go.sum.
package proptest
