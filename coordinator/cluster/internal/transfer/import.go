package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/firn-id/firn/coordinator/internal/fence"
)

// File is an export whose checksum is right.
type File struct {
	in       io.ReadSeeker
	parts    []part
	checksum string
	rows     int64
}

// Check reads an export from its start to its end.
func Check(in io.ReadSeeker, options Options) (*File, error) {
	f := &File{in: in}
	var report Report
	whole := rowSource(func(_ context.Context, visit func(row) error) (err error) {
		f.parts, f.checksum, err = f.decode(visit)
		return err
	})
	if err := whole.counted(&report, options, "checking", 0)(context.Background(), func(row) error { return nil }); err != nil {
		return nil, err
	}
	if f.rows = report.rows(); len(f.parts) == 0 {
		return nil, errAltered
	}
	return f, nil
}

func (f *File) decode(visit func(row) error) ([]part, string, error) {
	if _, err := f.in.Seek(0, io.SeekStart); err != nil {
		return nil, "", err
	}
	return decode(f.in, visit)
}

// eachRow is a rowSource.
func (f *File) eachRow(_ context.Context, visit func(row) error) error {
	_, checksum, err := f.decode(visit)
	if err == nil && checksum != f.checksum {
		return errors.New("the export was replaced while it was being read")
	}
	return err
}

// Import fills empty stores, and leaves them fenced. Of two stores, one may be the very store that
// was exported, which is then left alone.
func Import(ctx context.Context, f *File, to Stores, options Options) (Report, error) {
	arranged, err := arrange(f.parts, to)
	if err == nil && to.Database == nil {
		err = checkNeedsNoDatabase(f.parts, f.rows > 0)
	}
	if err != nil {
		return Report{}, err
	}
	targets, err := lookAt(ctx, to, f.checksum)
	if err != nil {
		return Report{}, err
	}
	var report Report
	var empty []int
	var survivor *target
	for i, t := range targets {
		switch want := arranged[i]; {
		case t.isFilled():
			report.Fenced = report.Fenced || t.state.Phase != fence.Open
		case t.canFill(want) || t.wasWiped(want):
			empty, report.Stores = append(empty, i), append(report.Stores, t.Address())
		case len(f.parts) == 2 && len(targets) == 2 && survivor == nil && t.hasSurvived(want):
			survivor = t
		default:
			return Report{}, t.notEmpty()
		}
	}
	if len(empty) == 0 {
		return Report{Stores: to.addresses(), AlreadyDone: true, Fenced: report.Fenced}, nil
	} else if survivor != nil {
		options.OnNotice(survivor.Address() + " is the store that was exported, and is left as it is")
	}

	rows := rowSource(f.eachRow).counted(&report, options, "importing", f.rows)
	reason := "the store was imported from an export of " + time.UnixMilli(arranged[0].Heritage.CopiedMs).UTC().Format(time.RFC3339)
	for _, step := range []func(*target, part) error{
		func(t *target, want part) error { return t.begin(ctx, want, reason) },
		func(t *target, want part) error { return t.fill(ctx, want, rows) },
		func(t *target, _ part) error { return f.prepareForNodes(ctx, t, arranged, to) },
		func(t *target, want part) error {
			report.count(want)
			return t.finish(ctx, want, reason, true)
		},
	} {
		for _, i := range empty {
			if err := step(targets[i], arranged[i]); err != nil {
				return Report{}, fmt.Errorf("the import has not finished, and can be run again: %w", explainRace(err))
			}
		}
	}
	report.Fenced = true
	return report, nil
}

// prepareForNodes does what is needed if the nodes come back with other kinds of store.
func (f *File) prepareForNodes(ctx context.Context, t *target, arranged []part, to Stores) error {
	if likeForLike(f.parts, to) {
		return nil
	}
	if len(arranged) < len(f.parts) {
		mark, err := readKey[int64](ctx, t.Store, gapNeededKey)
		if err == nil {
			err = mark.write(t.state.Guard(ctx), t.Store, gapNeededKey, arranged[0].Heritage.CopiedMs)
		}
		if err != nil {
			return err
		}
	}
	return pinAnew(ctx, arranged, to)
}

func (t *target) isOriginalOf(want part) bool {
	return t.state.Exists() && !t.state.Filling() && t.state.Store == want.Heritage.Store
}

// hasSurvived reports whether the store is the one that was exported, and has not been wiped since.
func (t *target) hasSurvived(want part) bool {
	return t.isOriginalOf(want) && t.found.Pins.ID() == want.Pins.ID() && t.found.identity().Cluster == want.identity().Cluster
}

// wasWiped reports whether the store is a database beside ZooKeeper that has lost everything, and has
// only what running nodes wrote back behind their fence.
func (t *target) wasWiped(want part) bool {
	return t.isOriginalOf(want) && t.state.Phase != fence.Open && !t.found.hasLeases() && !want.hasLeases() &&
		t.found.Pins.ID() == "" && t.found.Pins.Within(want.Pins)
}
