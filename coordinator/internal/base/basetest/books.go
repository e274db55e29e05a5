package basetest

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"

	"github.com/firn-id/firn/coordinator/internal/base"
	"github.com/firn-id/firn/pkg/segment"
)

const bookTag = base.HiddenTagPrefix + "book"

// write sets rows of the book, and moves its tag on by one.
func (s *suite) write(rows map[string]string) error {
	return s.state.(base.Books).UpdateBook(s.ctx, bookTag, nil, func(tag segment.Tag, _ map[string]string) (int64, map[string]string, error) {
		return tag.Next + 1, rows, nil
	})
}

// wantBook looks only at the rows whose names start with k.
func (s *suite) wantBook(want map[string]string) {
	s.Helper()
	got := map[string]string{}
	s.check(s.peer.(base.Books).EachBookRow(s.ctx, bookTag, 'k', func(name, value string) error {
		got[name] = value
		return nil
	}))
	if !maps.Equal(got, want) {
		s.Fatalf("got %d rows, %.300s; want %d, %.300s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func booksRoundTrip(s *suite) {
	books := s.state.(base.Books)
	s.wantBook(nil)
	s.wantErr(s.write(nil), segment.ErrUnknownTag)
	want := map[string]string{}
	for i := range base.MaxPage {
		want[fmt.Sprint("k", i)] = "loaded"
	}
	s.check(books.LoadBook(s.ctx, bookTag, want))
	s.check(books.LoadBook(s.ctx, bookTag+"2", map[string]string{"k1": "another book's"}))
	s.check(s.store.CreateTag(s.ctx, segment.Tag{Name: bookTag, Step: 1, Delta: 1}))

	alike := map[string]string{"ka": "1", "kA": "2", "ka" + " ": "3", "ká": "4", "k\n*": "5", strings.Repeat("k", base.MaxRowNameBytes): "6"}
	s.check(s.write(alike))
	s.check(s.write(map[string]string{"k0": "", "r": "another kind"}))
	maps.Copy(want, alike)
	delete(want, "k0")
	s.wantBook(want)
	read, err := s.peer.(base.Books).ReadBook(s.ctx, bookTag, []string{"kA", "k0", "r"})
	if s.check(err); !maps.Equal(read, map[string]string{"kA": "2", "r": "another kind"}) {
		s.Fatalf("read %q", read)
	}

	refusal := errors.New("refused")
	s.wantErr(books.UpdateBook(s.ctx, bookTag, nil, func(segment.Tag, map[string]string) (int64, map[string]string, error) {
		return 9, map[string]string{"ka": "changed"}, refusal
	}), refusal)
	s.wantBook(want)
}

func racingBookUpdates(s *suite) {
	const clients, each = 4, 20
	s.check(s.store.CreateTag(s.ctx, segment.Tag{Name: bookTag, Step: 1, Delta: 1}))
	failures := make([]error, clients)
	var racing sync.WaitGroup
	for i := range clients {
		books := s.connect().Base().(base.Books)
		racing.Go(func() {
			for n := 0; n < each && failures[i] == nil; n++ {
				failures[i] = books.UpdateBook(s.ctx, bookTag, []string{"k"}, func(tag segment.Tag, rows map[string]string) (int64, map[string]string, error) {
					count, _ := strconv.Atoi(rows["k"])
					return tag.Next + 1, map[string]string{"k": strconv.Itoa(count + 1)}, nil
				})
			}
		})
	}
	racing.Wait()
	s.check(errors.Join(failures...))
	s.wantBook(map[string]string{"k": strconv.Itoa(clients * each)})
}

func settingAStep(s *suite) {
	want := segment.Tag{Name: "orders", Next: 7, Step: 1, Delta: 2, Remainder: 1, Strict: true}
	s.check(s.store.CreateTag(s.ctx, want))
	s.wantErr(s.state.(base.Stepper).SetStep(s.ctx, "Orders", 5), segment.ErrUnknownTag)
	for _, want.Step = range []int64{5, 5, 1 << 30} {
		s.check(s.state.(base.Stepper).SetStep(s.ctx, want.Name, want.Step))
		got, err := segment.Read(s.ctx, s.connect(), want.Name)
		if s.check(err); got != want {
			s.Fatalf("got %+v, want %+v", got, want)
		}
	}
}
