// Package snowflake makes and reads Snowflake IDs: 63-bit numbers that hold a time, a worker and
// a sequence, and so sort by age.
//
// A [Layout] says which bits hold what. A [Generator] issues IDs only inside the windows of time
// that it was granted, so IDs are unique as long as the windows of one worker never overlap.
// Package coordinator leases such windows from a store; [NewFixed] is for programs that assign
// worker numbers themselves.
//
// The package does no I/O and needs only the standard library.
package snowflake
