// Package once makes operations safe to retry, by recording the ID of each.
package once
