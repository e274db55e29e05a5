package idlist

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/firn-id/firn/pkg/snowflake"
)

func TestRead(t *testing.T) {
	for _, c := range []struct {
		input   io.Reader
		want    []snowflake.ID
		wantErr string
	}{
		{strings.NewReader(""), nil, ""},
		{strings.NewReader("\ufeff1\r\n\r\n 010\t\r\n3"), []snowflake.ID{1, 10, 3}, ""},
		{strings.NewReader("1\n2 3\n4\n"), []snowflake.ID{1}, `in, line 2: "2 3" is not an ID`},
		{strings.NewReader("1\n" + strings.Repeat("0", 1<<20)), []snowflake.ID{1}, "in, line 2: longer than"},
		{iotest.ErrReader(errors.New("disk failed")), nil, "in, line 1: disk failed"},
	} {
		var got []snowflake.ID
		var gotErr string
		for id, err := range Read("in", c.input) {
			if err != nil {
				gotErr += err.Error()
			} else {
				got = append(got, id)
			}
		}
		if !slices.Equal(got, c.want) || !strings.HasPrefix(gotErr, c.wantErr) || (gotErr == "") != (c.wantErr == "") {
			t.Errorf("got %v, %q; want %v, %q", got, gotErr, c.want, c.wantErr)
		}
	}
}
