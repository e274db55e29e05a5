package sqlstore

import (
	"strconv"
	"strings"

	"github.com/firn-id/firn/coordinator/internal/base"
)

// dialect is what differs between databases. Statements are written once, with ? for arguments and
// {placeholders} for the words that differ.
type dialect struct {
	// words spells out the placeholders:
	//
	//	{bytes}    the type of a column of any bytes
	//	{name}     the type of a key that is compared byte for byte
	//	{key}      the same, for a key of any bytes
	//	{long_key} the same, for one of up to base.MaxRowNameBytes
	//	{ascii}    the type of a key of ASCII text that is also sorted byte for byte
	//	{if_new}   what follows an INSERT that skips rows whose key is taken, in a table with a column data
	//	{touched}  what follows the type of leaf_alloc's update_time
	//	{engine}   what follows the columns in CREATE TABLE
	//	{lock}     what follows a SELECT that locks its rows
	//	{now_ms}   the database's clock, in Unix ms
	//	{tag}      biz_tag, in a collation under which LOWER folds ASCII letters to ASCII
	words *strings.Replacer
	// numbersArguments is set where arguments are $1, $2 and so on.
	numbersArguments bool
	// begin starts a transaction in which each statement sees all that was committed before it.
	begin func(access) []string
	// pipelines is set where several statements can share a round trip.
	pipelines bool
	// local lets a transaction finish once begun. It is short, and an interrupt would cost the
	// connection.
	local bool
	// classify is never given nil.
	classify    func(error) failure
	incarnation incarnationDialect
	describe    func(*transaction) base.Description
}

// failure is a kind of error that the store acts on.
type failure int

const (
	otherFailure failure = iota
	// lostRace means that nothing was committed and that another try may succeed.
	lostRace
	missingTable
	denied
	// readOnly means that the server takes no writes, as after it was demoted. Nothing was committed.
	readOnly
	// unsupported means that the server lacks a function, or will not run it as it is set up.
	unsupported
)

func (d *dialect) failed(err error, kind failure) bool { return err != nil && d.classify(err) == kind }

// spell turns a statement into the database's own SQL.
func (d *dialect) spell(statement string) string {
	statement = d.words.Replace(statement)
	if !d.numbersArguments {
		return statement
	}
	pieces := strings.Split(statement, "?")
	for n := 1; n < len(pieces); n++ {
		pieces[n] = "$" + strconv.Itoa(n) + pieces[n]
	}
	return strings.Join(pieces, "")
}
