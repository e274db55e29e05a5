package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/coordinator/sqlstore"
	"github.com/firn-id/firn/pkg/segment"
	"github.com/firn-id/firn/pkg/shortcode"
	"github.com/firn-id/firn/server"
)

func isSpaceTag(name string) bool { return strings.HasPrefix(name, shortcode.CounterPrefix) }

// CheckOwnName refuses the code spaces' prefix in any case: tags may not differ only in case, so
// FIRN.CODE.x would block the space x.
func CheckOwnName(name string) error {
	if isSpaceTag(strings.ToLower(name)) {
		return fmt.Errorf("%w tag name %.40q: names that start with %s are kept for code spaces", segment.ErrInvalid, name, shortcode.CounterPrefix)
	}
	return nil
}

// CheckNewTag validates a tag and its name.
func CheckNewTag(tag segment.Tag) error { return cmp.Or(CheckOwnName(tag.Name), tag.Validate()) }

// Tinyid is what one of Tinyid's databases holds.
type Tinyid struct {
	Rows         []segment.Tag
	tagsBySecret map[string][]string
}

// ReadTinyid reads tiny_id_info from an SQL database, and if asked, tiny_id_token.
func ReadTinyid(ctx context.Context, url string, withTokens bool) (read Tinyid, _ error) {
	if err := checkExists(url, "check --from"); err != nil {
		return read, fmt.Errorf("cannot read tiny_id_info: %w", err)
	}
	open := sqlstore.Open
	if path := flags.SQLitePath(url); path != "" {
		open, url = sqlstore.OpenSQLite, path
	}
	database, err := open(url)
	if err != nil {
		return read, fmt.Errorf("cannot read tiny_id_info: %w", err)
	}
	defer database.Close()
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if read.Rows, err = database.TinyidTags(ctx); err != nil {
		return read, fmt.Errorf("cannot read tiny_id_info: %w; check --from", err)
	}
	if withTokens {
		if read.tagsBySecret, err = database.TinyidTokens(ctx); err != nil {
			return read, fmt.Errorf("cannot read tiny_id_token: %w; check --from, or leave --tokens-to out", err)
		}
	}
	return read, nil
}

// Import creates or advances a tag for each row, adds the tokens that were read to a tokens file, and
// prints what became of each.
func (t Tinyid) Import(ctx context.Context, source segment.Source, gap int64, tokensFile string, asJSON bool) error {
	var accepted []string
	for rows := t.Rows; len(rows) > 0; {
		outcomes, failure := importSome(ctx, source, rows, gap)
		for _, outcome := range outcomes {
			if outcome.Reason == "" {
				accepted = append(accepted, outcome.Tag)
			}
			if err := outcome.print(asJSON); err != nil {
				return err
			}
		}
		if failure != nil {
			return failure
		}
		rows = rows[len(outcomes):]
	}
	var refusals []string
	if refused := len(t.Rows) - len(accepted); refused > 0 {
		refusals = append(refusals, fmt.Sprintf("%d of %d rows", refused, len(t.Rows)))
	}
	refused, err := t.importTokens(tokensFile, accepted, asJSON)
	if refused > 0 {
		refusals = append(refusals, fmt.Sprintf("%d of %d tokens", refused, len(t.tagsBySecret)))
	}
	if err != nil || len(refusals) == 0 {
		return err
	}
	return fmt.Errorf("refused %s", strings.Join(refusals, " and "))
}

// importSome imports the first rows at once, so that they share trips to the store. It returns the
// outcomes in order, leaving out the rows on which the store failed.
func importSome(ctx context.Context, source segment.Source, rows []segment.Tag, gap int64) ([]imported, error) {
	const atOnce = 300
	// Of two names that differ only in case, the first must win.
	count := 1
	for count < min(len(rows), atOnce) && !slices.ContainsFunc(rows[:count], func(row segment.Tag) bool { return strings.EqualFold(row.Name, rows[count].Name) }) {
		count++
	}
	outcomes, failures := make([]imported, count), make([]error, count)
	var running sync.WaitGroup
	for i, row := range rows[:count] {
		running.Go(func() {
			err := Call(ctx, func(ctx context.Context) (err error) {
				outcomes[i], err = importRow(ctx, source, row, gap)
				return err
			})
			if isAboutTag(err) {
				outcomes[i] = imported{Tag: row.Name, Result: "refused", Reason: err.Error()}
			} else if err != nil {
				outcomes[i], failures[i] = imported{}, fmt.Errorf("the import stopped at tag %s, and can be repeated: %w", row.Name, err)
			}
		})
	}
	running.Wait()
	return slices.DeleteFunc(outcomes, func(outcome imported) bool { return outcome.Result == "" }), cmp.Or(failures...)
}

// importTokens opens only the accepted tags to a token, as another name may be an unrelated tag of firn's.
func (t Tinyid) importTokens(path string, accepted []string, asJSON bool) (refused int, _ error) {
	if path != "" && len(t.tagsBySecret) == 0 {
		cli.Note("tiny_id_token has no rows")
	}
	byLowerCase := map[string]string{} // on MySQL, a token for Small opens the row small
	for _, name := range accepted {
		byLowerCase[strings.ToLower(name)] = name
	}
	byTags := func(a, b string) int { return slices.Compare(t.tagsBySecret[a], t.tagsBySecret[b]) }
	for _, secret := range slices.SortedFunc(maps.Keys(t.tagsBySecret), byTags) {
		var tags []string
		for _, tag := range t.tagsBySecret[secret] {
			row := byLowerCase[strings.ToLower(tag)]
			switch {
			case secret == "":
				cli.Notef("skipped an empty token for %q; give its callers one from `firn token new`", tag)
			case row == "" || segment.CheckName(tag) != nil:
				cli.Notef("skipped a token for %q, which is not an imported tag", tag)
			default:
				tags = append(tags, tag, row)
			}
		}
		if len(tags) == 0 {
			continue
		}
		name, added, err := server.AddTinyidToken(path, secret, slices.Compact(slices.Sorted(slices.Values(tags))))
		outcome := importedToken{Token: name, Result: "kept"}
		switch {
		case added:
			outcome.Result = "added"
		case name == "":
			return refused, fmt.Errorf("the import stopped at the tokens, and can be repeated: %w", err)
		case err != nil:
			outcome.Result, outcome.Reason = "refused", err.Error()
			refused++
		}
		if err := outcome.print(asJSON); err != nil {
			return refused, err
		}
	}
	return refused, nil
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

// importedToken is what became of one secret, which it does not hold.
type importedToken struct {
	Token  string `json:"token"`
	Result string `json:"result"` // added, kept or refused
	Reason string `json:"reason,omitempty"`
}

func (i importedToken) print(asJSON bool) error {
	if asJSON {
		return cli.PrintJSON(i)
	}
	line := fmt.Sprintf("%s token %s", i.Result, i.Token)
	if i.Reason != "" {
		line += ": " + i.Reason
	}
	_, err := fmt.Println(cli.Printable(line))
	return err
}
