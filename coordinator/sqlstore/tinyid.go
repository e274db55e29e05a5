package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"math"

	"github.com/firn-id/firn/pkg/segment"
)

// TinyidTags returns the rows of Tinyid's table tiny_id_info as tags, which the caller must
// validate. Next is max_id + 1, as Tinyid may have issued max_id itself. Nothing is written.
func (s *Store) TinyidTags(ctx context.Context) (tags []segment.Tag, err error) {
	err = s.commit(ctx, reading, func(t *transaction) error {
		tags = nil
		t.each(func(rows *sql.Rows) error {
			var tag segment.Tag
			if err := rows.Scan(&tag.Name, &tag.Next, &tag.Step, &tag.Delta, &tag.Remainder); err != nil {
				return err
			}
			if tag.Next == math.MaxInt64 {
				return fmt.Errorf("tag %q of tiny_id_info: %w", tag.Name, segment.ErrExhausted)
			}
			tag.Next++
			tags = append(tags, tag)
			return nil
		}, "SELECT biz_type, max_id, COALESCE(step, 0), delta, remainder FROM tiny_id_info ORDER BY biz_type")
		return nil
	})
	if s.dialect.failed(err, missingTable) {
		err = fmt.Errorf("%w; name the database that Tinyid uses", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.address, err)
	}
	return tags, nil
}

// TinyidTokens returns the tags of each secret in Tinyid's table tiny_id_token. Nothing is written.
func (s *Store) TinyidTokens(ctx context.Context) (tagsBySecret map[string][]string, err error) {
	err = s.commit(ctx, reading, func(t *transaction) error {
		tagsBySecret = map[string][]string{}
		t.each(func(rows *sql.Rows) error {
			var secret, tag string
			err := rows.Scan(&secret, &tag)
			tagsBySecret[secret] = append(tagsBySecret[secret], tag)
			return err
		}, "SELECT COALESCE(token, ''), COALESCE(biz_type, '') FROM tiny_id_token ORDER BY biz_type")
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.address, err)
	}
	return tagsBySecret, nil
}
