package admin

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/coordinator/cluster"
	"github.com/firn-id/firn/pkg/serial"
)

// ExportKeys prints where each key of a keyed tag stands.
func ExportKeys(ctx context.Context, tags cluster.Tags, name string, asJSON bool) error {
	columns := []cli.Column{{Name: "key"}, {Name: "period", Plain: true}, {Name: "next", Plain: true}}
	return exportCounting("key", asJSON, columns, func(row func(...string) error) error {
		return tags.EachKey(ctx, name, func(k serial.Key) error { return row(k.Key, k.Period.String(), strconv.FormatInt(k.Next, 10)) })
	})
}

// ExportRefs prints which ref of a keyed tag has which number.
func ExportRefs(ctx context.Context, tags cluster.Tags, name string, asJSON bool) error {
	return exportCounting("number", asJSON, []cli.Column{{Name: "key"}, {Name: "ref"}, {Name: "number"}}, func(row func(...string) error) error {
		return tags.EachRef(ctx, name, func(r serial.Ref) error { return row(r.Key, r.Ref, r.Number) })
	})
}

// exportCounting is export, and counts the rows on a terminal unless they go there.
func exportCounting(noun string, asJSON bool, columns []cli.Column, each func(row func(...string) error) error) error {
	bar, count := cli.NewProgressBarBesideOutput(), int64(0)
	defer bar.Erase()
	return export(asJSON, columns, func(row func(...string) error) error {
		return each(func(cells ...string) error {
			if count++; count%1000 == 0 {
				bar.Show(cli.Counted(count, noun), -1)
			}
			return row(cells...)
		})
	})
}

// export prints the rows that each gives.
func export(asJSON bool, columns []cli.Column, each func(row func(...string) error) error) error {
	out, begun := cli.NewExport(os.Stdout, asJSON, columns...), false
	var writeErr error
	err := each(func(cells ...string) error {
		begun, writeErr = true, out.Row(cells...)
		return writeErr
	})
	switch {
	case writeErr != nil:
		return writeErr
	case err == nil:
		return out.Close()
	case begun:
		return fmt.Errorf("the export is incomplete; run it again: %w", explain(err))
	}
	return explain(err)
}

// ChangeTags makes one change, and says which store it wrote to.
func ChangeTags(ctx context.Context, stores *cluster.Stores, change func(context.Context, cluster.Tags) error) error {
	return Call(ctx, func(ctx context.Context) error {
		tags := stores.Tags()
		if err := change(ctx, tags); err != nil {
			return err
		}
		if address, err := tags.Address(ctx); err == nil {
			cli.Note("wrote to " + address)
		}
		return nil
	})
}
