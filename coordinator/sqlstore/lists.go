package sqlstore

import (
	"fmt"
	"slices"
	"strings"
)

// maxListed bounds the rows that one statement lists, to stay within every database's limits on
// arguments and packets.
const maxListed = 100

// listOf repeats an item, with commas between.
func listOf(item string, count int) string { return item + strings.Repeat(", "+item, count-1) }

// withList returns the arguments of a statement that ends in a list.
func withList[T int64 | string | []byte](list []T, args ...any) []any {
	for _, item := range list {
		args = append(args, item)
	}
	return args
}

// The methods below spell lists of rows. PostgreSQL gets an array for each column, so that one
// prepared statement serves any number of rows.

// values returns what follows the columns in an INSERT. The cells fill the ? of one row after another.
func (d *dialect) values(row string, cells []any) (sql string, args []any) {
	width := strings.Count(row, "?")
	if d != postgresDialect {
		return "VALUES " + listOf("("+row+")", len(cells)/width), cells
	}
	for column := range width {
		row = strings.Replace(row, "?", fmt.Sprint("v.c", column), 1)
	}
	table, args := unnest(width, cells)
	return "SELECT " + row + " FROM " + table, args
}

// among returns the condition that a row has one of the keys, within a scope or a space.
func among[K int64 | string | []byte](d *dialect, familyColumn, keyColumn, family string, keys []K) (sql string, args []any) {
	if d != postgresDialect {
		return familyColumn + " = ? AND " + keyColumn + " IN (" + listOf("?", len(keys)) + ")", withList(keys, family)
	}
	// Given the family as a constant, the planner may read all its rows if it takes them to be few.
	var cells []any
	for _, key := range keys {
		cells = append(cells, family, key)
	}
	table, args := unnest(2, cells)
	return "(" + familyColumn + ", " + keyColumn + ") IN (SELECT * FROM " + table + ")", args
}

// unnest returns a PostgreSQL table v with the columns c0, c1 and so on. Each cell is a string, an int64 or a []byte.
func unnest(width int, cells []any) (table string, arrays []any) {
	var casts, names []string
	for column := range width {
		names = append(names, fmt.Sprint("c", column))
		switch cells[column].(type) {
		case string:
			casts, arrays = append(casts, "CAST(? AS TEXT[])"), append(arrays, columnOf[string](cells, column, width))
		case int64:
			casts, arrays = append(casts, "CAST(? AS BIGINT[])"), append(arrays, columnOf[int64](cells, column, width))
		default:
			casts, arrays = append(casts, "CAST(? AS BYTEA[])"), append(arrays, columnOf[[]byte](cells, column, width))
		}
	}
	return "unnest(" + strings.Join(casts, ", ") + ") AS v(" + strings.Join(names, ", ") + ")", arrays
}

func columnOf[T any](cells []any, column, width int) []T {
	array := make([]T, 0, len(cells)/width)
	for row := range slices.Chunk(cells, width) {
		array = append(array, row[column].(T))
	}
	return array
}

// orReplace returns what follows an INSERT that replaces the other columns of a row whose key is taken.
func (d *dialect) orReplace(primaryKey string, others ...string) string {
	onConflict, incoming := " ON CONFLICT ("+primaryKey+") DO UPDATE SET ", "@ = excluded.@"
	if d == mysqlDialect {
		onConflict, incoming = " ON DUPLICATE KEY UPDATE ", "@ = VALUES(@)"
	}
	assignments := make([]string, len(others))
	for i, name := range others {
		assignments[i] = strings.ReplaceAll(incoming, "@", name)
	}
	return onConflict + strings.Join(assignments, ", ")
}
