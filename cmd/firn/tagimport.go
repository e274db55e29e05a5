package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/urfave/cli/v2"

	"github.com/firn-id/firn/pkg/segment"
)

func importCommand() *cli.Command {
	return &cli.Command{
		Name:  "import",
		Usage: "Create or advance a counter for each row of Tinyid's tiny_id_info",
		Description: `Each tag goes to max_id + 1 + the gap, and never down, so the command can be repeated.

Example:
  FIRN_FROM=mysql://tinyid:password@db/tinyid firn tag import --gap 1000000 --zk zk1:2181`,
		Flags: append(storeFlags(),
			valueFlag("from", "", "the `URL` of Tinyid's database, which is only read"),
			valueFlag("gap", "0", "the `NUMBER` to skip, as room for a Tinyid that is still running"),
			switchFlag("json", "print a line of JSON for each row"),
		),
		Action: importTags,
	}
}

// imported is what became of one row.
type imported struct {
	Tag    string `json:"tag"`
	Result string `json:"result"` // created, advanced, kept or refused
	Next   int64  `json:"next,string,omitempty"`
	Reason string `json:"reason,omitempty"`
}

func importTags(c *cli.Context) error {
	flags := flagReader{Context: c}
	from, gap := read(&flags, "from", database{}, parseDatabase), read(&flags, "gap", 0, parseNumber[int64])
	if from == (database{}) || from.isRedis() {
		flags.refuse(errors.New("tag import needs --from, with the URL of the SQL database that has tiny_id_info"))
	}
	if gap < 0 {
		flags.refuse(fmt.Errorf("--gap %d: want 0 or more", gap))
	}
	if flags.store(); flags.err != nil {
		return flags.err
	}
	rows, err := readTinyid(c.Context, from)
	if err != nil {
		return fmt.Errorf("cannot read tiny_id_info: %w", err)
	}
	if len(rows) == 0 {
		printNote(c, "tiny_id_info has no rows")
		return nil
	}
	return administerTags(&flags, storeChoice.open, func(source segment.Source) error {
		refused := 0
		for _, row := range rows {
			var outcome imported
			err := askStore(c, func(ctx context.Context) (err error) {
				outcome, err = importRow(ctx, source, row, gap)
				return err
			})
			if isAboutTag(err) {
				outcome = imported{Tag: row.Name, Result: "refused", Reason: err.Error()}
				refused++
			} else if err != nil {
				return fmt.Errorf("the import stopped at tag %s, and can be repeated: %w", row.Name, err)
			}
			if err := outcome.print(c); err != nil {
				return err
			}
		}
		if refused > 0 {
			return fmt.Errorf("refused %d of %d rows", refused, len(rows))
		}
		return nil
	})
}

func readTinyid(ctx context.Context, from database) ([]segment.Tag, error) {
	if err := from.checkExists("check --from"); err != nil {
		return nil, err
	}
	tinyid, err := from.openSQL()
	if err != nil {
		return nil, err
	}
	defer tinyid.Close()
	ctx, cancel := context.WithTimeout(ctx, administrationTimeout)
	defer cancel()
	rows, err := tinyid.TinyidTags(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w; check --from", err)
	}
	return rows, nil
}

func importRow(ctx context.Context, source segment.Source, row segment.Tag, gap int64) (imported, error) {
	if err := checkNewTag(row); err != nil {
		return imported{}, err
	}
	if row.Next > math.MaxInt64-gap {
		return imported{}, fmt.Errorf("%w gap %d: from %d it overflows 64 bits", segment.ErrInvalid, gap, row.Next)
	}
	row.Next += gap
	outcome := imported{Tag: row.Name, Result: "created", Next: row.Next}
	if err := source.CreateTag(ctx, row); !errors.Is(err, segment.ErrTagExists) {
		return outcome, err
	}
	err := source.UpdateTag(ctx, row.Name, func(tag segment.Tag) (int64, error) {
		if tag.Delta != row.Delta || tag.Remainder != row.Remainder {
			return 0, fmt.Errorf("%w delta %d and remainder %d: the tag exists with %d and %d",
				segment.ErrInvalid, row.Delta, row.Remainder, tag.Delta, tag.Remainder)
		}
		outcome.Result, outcome.Next = "advanced", row.Next
		if tag.Next >= row.Next {
			outcome.Result, outcome.Next = "kept", tag.Next
		}
		return outcome.Next, nil
	})
	if errors.Is(err, segment.ErrUnknownTag) {
		err = segment.ErrTagExists // in another case
	}
	return outcome, err
}

func (i imported) print(c *cli.Context) error {
	if c.Bool("json") {
		return json.NewEncoder(c.App.Writer).Encode(i)
	}
	line := fmt.Sprintf("%s tag %s at %d", i.Result, i.Tag, i.Next)
	if i.Reason != "" {
		line = fmt.Sprintf("%s tag %s: %s", i.Result, i.Tag, i.Reason)
	}
	_, err := fmt.Fprintln(c.App.Writer, printable(line))
	return err
}
