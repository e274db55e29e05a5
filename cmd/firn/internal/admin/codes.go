package admin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/column"
	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/shortcode"
)

// Codes is a command's work on one code space.
type Codes struct {
	codes  *cluster.Codes
	stores *cluster.Stores
	bar    *cli.ProgressBar
}

// RunOnCodes is Run for a job on one space. The blocklist may be nil.
func RunOnCodes(c *cli.Context, space string, blocklist *shortcode.Blocklist, bar *cli.ProgressBar, job func(Codes) error) error {
	return Run(c, func(stores *cluster.Stores) error {
		defer bar.Erase()
		work := Codes{stores: stores, bar: bar}
		config := cluster.CodesConfig{Blocklist: blocklist, OnProgress: progressOn(bar, "codes"), OnNotice: work.note}
		err := Call(c.Context, func(ctx context.Context) (err error) {
			work.codes, err = stores.OpenCodes(ctx, space, config)
			return err
		})
		if err != nil {
			return err
		}
		defer work.codes.Close()
		return job(work)
	})
}

func (c Codes) note(message string) {
	c.bar.Erase()
	cli.Note(message)
}

// Issue prints new codes, one a line.
func (c Codes) Issue(ctx context.Context, order cluster.CodeOrder) error {
	out := bufio.NewWriter(os.Stdout)
	var printed int64
	var writeErr error
	err := c.codes.Issue(ctx, order, func(code string) error {
		printed++
		_, writeErr = out.WriteString(code + "\n")
		return writeErr
	})
	name := c.codes.Space().Name
	switch err = cmp.Or(writeErr, out.Flush(), explain(err)); {
	case err == nil && order.Batch == "":
		c.note(fmt.Sprintf("issued %s of %s", cli.Counted(printed, "code"), name))
	case err == nil:
		c.note(fmt.Sprintf("issued %s of %s in batch %s, and wrote that to %s", cli.Counted(printed, "code"), name, order.Batch, c.database()))
	case printed > 0 && order.Batch != "":
		err = fmt.Errorf("the issue stopped, and `firn code export %s --batch %s` lists the codes that it made: %w", name, order.Batch, err)
	}
	return err
}

func (c Codes) database() string {
	addresses := c.stores.Addresses()
	return addresses[len(addresses)-1]
}

// Export prints each code of a batch, or for "" of the space, with its state.
func (c Codes) Export(ctx context.Context, batch string, asJSON bool) error {
	columns := []cli.Column{{Name: "code"}, {Name: "state", Plain: true}, {Name: "batch"}, {Name: "redeemedAt", Plain: true}, {Name: "by"}, {Name: "value"}}
	if c.codes.Space().Kind != shortcode.KindStored {
		columns = columns[:len(columns)-1]
	}
	return export(asJSON, columns, func(row func(...string) error) error {
		return c.codes.Each(ctx, batch, func(code cluster.ListedCode) error {
			return row([]string{code.Text, stateOf(code), code.Batch, cli.FormatTime(code.RedeemedAt), code.By, string(code.Value)}[:len(columns)]...)
		})
	})
}

func stateOf(code cluster.ListedCode) string {
	switch {
	case !code.RedeemedAt.IsZero():
		return "redeemed"
	case errors.Is(code.Ended, shortcode.ErrRevoked):
		return "revoked"
	case code.Ended != nil:
		return "expired"
	}
	return "live"
}

// ListBatches prints the space's batches.
func (c Codes) ListBatches(ctx context.Context, asJSON bool) error {
	batches, err := c.codes.Batches(ctx)
	if err != nil {
		return explain(err)
	} else if len(batches) == 0 {
		cli.Notef("there are no batches; make one with firn code issue %s --count N --batch NAME", c.codes.Space().Name)
		return nil
	}
	return report.Batches(batches, asJSON)
}

// RevokeBatch ends the codes of a batch.
func (c Codes) RevokeBatch(ctx context.Context, batch string) error {
	return c.printRevocation(c.codes.RevokeBatch(ctx, batch))
}

var similarToCode = regexp.MustCompile(`(?i)code|coupon|voucher`)

// RevokeList ends the codes in a column of a file. It reads all of that before it changes anything.
func (c Codes) RevokeList(ctx context.Context, name string, list io.Reader, selector column.Selector) error {
	var numbers []int64
	var names []string
	content := column.Content{Noun: "code", Heading: "code", Similar: similarToCode, Check: func(cell string) error {
		_, err := c.codes.Parse(cell)
		return err
	}}
	err := column.Read(name, list, content, column.Options{Column: selector, Note: c.note}, func(cell column.Cell) error {
		switch code, err := c.codes.Parse(cell.Text); {
		case err != nil:
			return err
		case len(numbers)+len(names) == cluster.MaxCodes:
			return fmt.Errorf("more than %s: split the file", cli.Counted(cluster.MaxCodes, "code"))
		case code.Number == shortcode.NoNumber:
			names = append(names, code.Text)
		default:
			numbers = append(numbers, code.Number)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("nothing was revoked: %w", err)
	}
	slices.Sort(numbers)
	slices.Sort(names)
	return c.printRevocation(c.codes.Revoke(ctx, slices.Compact(numbers), slices.Compact(names)))
}

func (c Codes) printRevocation(r cluster.Revocation, err error) error {
	if c.bar.Erase(); err != nil && r.Revoked > 0 {
		return fmt.Errorf("stopped after %s; run it again: %w", cli.Counted(r.Revoked, "code"), explain(err))
	} else if err != nil {
		return explain(err)
	}
	line := "revoked " + cli.Counted(r.Revoked, "code")
	if r.Redeemed > 0 {
		line += ", and left " + cli.Counted(r.Redeemed, "redeemed code")
	}
	if _, err = fmt.Println(line); r.Revoked > 0 {
		cli.Note("wrote to " + c.database())
	}
	if r.Unknown > 0 {
		return fmt.Errorf("%s never issued %s of the list, such as %s", c.codes.Space().Name, cli.Counted(r.Unknown, "code"), strings.Join(r.FirstUnknown, ", "))
	}
	return err
}

// ListSpaces prints the code spaces that can be read, even if others cannot.
func ListSpaces(ctx context.Context, stores *cluster.Stores, asJSON bool) error {
	var usages []shortcode.Usage
	failure := Call(ctx, func(ctx context.Context) (err error) {
		usages, err = shortcode.ListSpaces(ctx, stores.Catalog())
		return err
	})
	if len(usages) == 0 {
		if failure == nil {
			cli.Note("there are no code spaces; make one with firn code create NAME")
		}
		return failure
	}
	spaces := make([]report.Space, len(usages))
	var tallyErr error
	for i, usage := range usages {
		if spaces[i].Usage = usage; tallyErr == nil {
			tallyErr = Call(ctx, func(ctx context.Context) (err error) {
				spaces[i].Tally, err = stores.Tally(ctx, usage.Name)
				return err
			})
		}
	}
	return cmp.Or(report.Spaces(spaces, asJSON), failure, tallyErr)
}
