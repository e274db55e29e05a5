package admin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
)

func isSpaceTag(name string) bool { return strings.HasPrefix(name, shortcode.CounterPrefix) }

// CheckNewTag validates a tag, and refuses the code spaces' prefix in any case: tags may not differ
// only in case, so FIRN.CODE.x would block the space x.
func CheckNewTag(tag segment.Tag) error {
	if isSpaceTag(strings.ToLower(tag.Name)) {
		return fmt.Errorf("%w tag name %.40q: names that start with %s are kept for code spaces", segment.ErrInvalid, tag.Name, shortcode.CounterPrefix)
	}
	return tag.Validate()
}

// ReadTinyid returns a tag for each row of tiny_id_info in an SQL database.
func ReadTinyid(ctx context.Context, url string) ([]segment.Tag, error) {
	if err := checkExists(url, "check --from"); err != nil {
		return nil, err
	}
	open := sqlstore.Open
	if path := flags.SQLitePath(url); path != "" {
		open, url = sqlstore.OpenSQLite, path
	}
	tinyid, err := open(url)
	if err != nil {
		return nil, err
	}
	defer tinyid.Close()
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	rows, err := tinyid.TinyidTags(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w; check --from", err)
	}
	return rows, nil
}

// ImportTags creates or advances a tag for each row, and prints what became of it.
func ImportTags(ctx context.Context, source segment.Source, rows []segment.Tag, gap int64, asJSON bool) error {
	refused := 0
	for _, row := range rows {
		var outcome imported
		err := Call(ctx, func(ctx context.Context) (err error) {
			outcome, err = importRow(ctx, source, row, gap)
			return err
		})
		if isAboutTag(err) {
			outcome = imported{Tag: row.Name, Result: "refused", Reason: err.Error()}
			refused++
		} else if err != nil {
			return fmt.Errorf("the import stopped at tag %s, and can be repeated: %w", row.Name, err)
		}
		if err := outcome.print(asJSON); err != nil {
			return err
		}
	}
	if refused > 0 {
		return fmt.Errorf("refused %d of %d rows", refused, len(rows))
	}
	return nil
}

func importRow(ctx context.Context, source segment.Source, row segment.Tag, gap int64) (imported, error) {
	if err := CheckNewTag(row); err != nil {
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
		// Another remainder is another database of the same Tinyid, which the tag must start above too.
		if tag.Delta != row.Delta {
			return 0, fmt.Errorf("%w delta %d: the tag exists with %d; if both are one counter, run `firn tag advance %s --to %d`",
				segment.ErrInvalid, row.Delta, tag.Delta, row.Name, max(row.Next, tag.Next))
		}
		outcome.Result, outcome.Next = "advanced", row.Next
		if tag.Next >= row.Next {
			outcome.Result, outcome.Next = "kept", tag.Next
		}
		return outcome.Next, nil
	})
	if errors.Is(err, segment.ErrUnknownTag) {
		err = segment.ErrTagExists // the existing tag's name differs only in case
	}
	return outcome, err
}

// imported is what became of one row.
type imported struct {
	Tag    string `json:"tag"`
	Result string `json:"result"` // created, advanced, kept or refused
	Next   int64  `json:"next,string,omitempty"`
	Reason string `json:"reason,omitempty"`
}

func (i imported) print(asJSON bool) error {
	if asJSON {
		return cli.PrintJSON(i)
	}
	line := fmt.Sprintf("%s tag %s at %d", i.Result, i.Tag, i.Next)
	if i.Reason != "" {
		line = fmt.Sprintf("%s tag %s: %s", i.Result, i.Tag, i.Reason)
	}
	_, err := fmt.Println(cli.Printable(line))
	return err
}
