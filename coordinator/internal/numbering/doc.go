// Package numbering keeps and issues the business numbers that package serial describes.
//
// A definition is in the store's key-value table (records.go), where a node of the first release does
// not look. Its counters are tags with names that no release serves, so the fence, exports and moves
// treat them as any others:
//
//	counted.go  A tag that is not keyed has one buffered or strict counter for each period.
//	keyed.go    A keyed tag has a book of rows (book.go), one for each key and period, and one for each ref.
//
// # After a loss
//
// The store may forget a whole key or period, so the fence cannot move each of them on. It moves the
// definition's root tag, and they follow. A root rises by one for each keyed number, in the same
// transaction, and the book counts those numbers too. Whatever else the root has risen by, the fence
// has added: that is the skip. It is at least what any one key was given in the lost span.
//
// Each key takes the skip that it has not taken yet, at its next use. A key or a period that is new to
// the store starts beyond the skip too, unless the period began after the loss.
//
// A backup that is newer than one restored before counts as numbers what keys have since taken as skip.
// So a root must always move on by at least as much again as was missing, whatever gap is asked for.
package numbering
