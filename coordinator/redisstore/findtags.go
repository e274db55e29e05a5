package redisstore

import (
	"context"
	"strings"

	"github.com/firn-id/firn/pkg/segment"
)

var _ segment.Finder = (*Store)(nil)

// findTagsScript does without HMGET, which a user's ACL may lack.
var findTagsScript = newScript(tagsHash, `
local values = {}
for i, field in ipairs(ARGV) do values[i] = get(field) or '' end
return values`)

// FindTags implements [segment.Finder].
func (s *Store) FindTags(ctx context.Context, names []string, anyCase bool) (tags []segment.Tag, _ error) {
	var fields []string
	asked, askedFields := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		field := strings.ToLower(name)
		if !askedFields[field] && segment.CheckName(name) == nil {
			fields = append(fields, field)
			askedFields[field] = true
		}
		asked[name] = true
	}
	values, err := s.run(ctx, findTagsScript, fields...)
	for i, value := range values {
		if value == "" {
			continue
		}
		tag, damage := s.decodeTag(fields[i], value)
		if damage != nil {
			tag.Name = fields[i] // as in TagNames
		}
		if anyCase || asked[tag.Name] {
			tags = append(tags, tag)
		}
	}
	return tags, err
}
