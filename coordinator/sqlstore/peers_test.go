package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/pkg/segment"
)

// leafRange reserves as Leaf does: it adds the step and reads the row back in one transaction.
func leafRange(ctx context.Context, s *Store) (values []int64, err error) {
	var end, step int64
	err = s.retryRaces(ctx, func() error {
		tx, err := s.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if _, err := tx.ExecContext(ctx, "UPDATE leaf_alloc SET max_id = max_id + step WHERE biz_tag = 'order'"); err != nil {
			return err
		}
		if err := tx.QueryRowContext(ctx, "SELECT max_id, step FROM leaf_alloc WHERE biz_tag = 'order'").Scan(&end, &step); err != nil {
			return err
		}
		return tx.Commit()
	})
	for value := end - step; value < end; value++ {
		values = append(values, value)
	}
	return values, err
}

func testBesideLeaf(t *testing.T, connect func() *Store) {
	leaf := connect()
	run(t, leaf, "CREATE TABLE leaf_alloc (biz_tag varchar(128) NOT NULL DEFAULT '', max_id bigint NOT NULL DEFAULT 1, step int NOT NULL, "+
		"description varchar(256) DEFAULT NULL, update_time timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (biz_tag))")
	run(t, leaf, "INSERT INTO leaf_alloc (biz_tag, step, description) VALUES ('order', 10, 'the shop'), ('padded ', 10, NULL)")

	const writers, rounds = 4, 60
	taken := make([][]int64, writers)
	var group errgroup.Group
	for i := range writers {
		s := connect()
		take := func() ([]int64, error) { return leafRange(t.Context(), s) }
		if i%2 == 1 {
			allocator := segment.NewAllocator(s, segment.Config{MaxStep: 10})
			defer allocator.Close()
			counter, err := allocator.Counter(t.Context(), "order")
			check(t, err)
			take = func() (values []int64, err error) {
				for range 10 {
					value, err := counter.Next(t.Context())
					if err != nil {
						return nil, err
					}
					values = append(values, value)
				}
				return values, nil
			}
		}
		group.Go(func() error {
			for range rounds {
				values, err := take()
				if err != nil {
					return err
				}
				taken[i] = append(taken[i], values...)
			}
			return nil
		})
	}
	check(t, group.Wait())
	all := slices.Concat(taken...)
	slices.Sort(all)
	if distinct := len(slices.Compact(all)); distinct != writers*rounds*10 || all[0] != 1 {
		t.Errorf("got %d distinct values from %d up, want %d from 1", distinct, all[0], writers*rounds*10)
	}

	var name, description, updated string
	var maxID, step int64
	// The star fails the scan if a column was added.
	check(t, leaf.db.QueryRowContext(t.Context(), "SELECT * FROM leaf_alloc WHERE biz_tag = 'order'").Scan(&name, &maxID, &step, &description, &updated))
	if step != 10 || description != "the shop" {
		t.Errorf("the row has step %d and description %q", step, description)
	}
	for _, near := range []string{"ORDER", "order ", "ordér", "padded", "order\x00", "\xff", ""} {
		if err := leaf.UpdateTag(t.Context(), near, increment); !errors.Is(err, segment.ErrUnknownTag) {
			t.Errorf("tag %q gave %v, want ErrUnknownTag", near, err)
		}
	}
	if err := leaf.CreateTag(t.Context(), plainTag("Order")); !errors.Is(err, segment.ErrTagExists) {
		t.Errorf("another case of Leaf's tag gave %v", err)
	}
}

func testTinyid(t *testing.T, s *Store) {
	if _, err := s.TinyidTags(t.Context()); !strings.Contains(fmt.Sprint(err), "the database that Tinyid uses") {
		t.Errorf("a missing table gave %v", err)
	}
	run(t, s, "CREATE TABLE tiny_id_info (id bigint PRIMARY KEY, biz_type varchar(63) NOT NULL UNIQUE, begin_id bigint NOT NULL DEFAULT 0, "+
		"max_id bigint NOT NULL, step int, delta int NOT NULL, remainder int NOT NULL, create_time timestamp NOT NULL DEFAULT '2010-01-01 00:00:00', "+
		"update_time timestamp NOT NULL DEFAULT '2010-01-01 00:00:00', version bigint NOT NULL DEFAULT 0)")
	run(t, s, "INSERT INTO tiny_id_info (id, biz_type, max_id, step, delta, remainder) VALUES (1, 'odd', 5000000000, 1000, 2, 1), (2, 'blank', 0, NULL, 1, 0)")
	got, err := s.TinyidTags(t.Context())
	check(t, err)
	want := []segment.Tag{{Name: "blank", Next: 1, Delta: 1}, {Name: "odd", Next: 5000000001, Step: 1000, Delta: 2, Remainder: 1}}
	if !slices.Equal(got, want) || s.hasTable(t, "firn_schema") {
		t.Errorf("got %+v, want %+v and no table created", got, want)
	}
	run(t, s, "UPDATE tiny_id_info SET max_id = 9223372036854775807")
	if _, err := s.TinyidTags(t.Context()); !errors.Is(err, segment.ErrExhausted) {
		t.Errorf("the greatest max_id gave %v", err)
	}
}
